"""Transactions and locks, on SQLite and PostgreSQL alike.

Connections autocommit, so a read holds no snapshot open. Every write goes in `transaction()`.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from flask import current_app, has_app_context
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import BigInteger, Connection, Double, LargeBinary, MetaData, Text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import DeclarativeBase, registry
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from hookkeeper.store import driver
from hookkeeper.text import short_hash

LOCK_WAIT_SECONDS = 5
TEXT = Text().with_variant(Text(collation="C"), "postgresql")
"""Ordered by bytes, as on SQLite: quicker than a locale, whose rules an upgrade can change."""


class Base(DeclarativeBase):
    registry = registry(
        metadata=MetaData(
            naming_convention={
                "ix": "%(table_name)s_by_%(column_0_N_name)s",
                "uq": "%(table_name)s_unique_%(column_0_N_name)s",
            }
        ),
        # Times are Unix seconds in a float, which neither database can shift into another zone.
        type_annotation_map={int: BigInteger, float: Double, str: TEXT, bytes: LargeBinary},
    )


db = SQLAlchemy(model_class=Base, session_options={"expire_on_commit": False})


def on_sqlite() -> bool:
    return bool(current_app.config["SQLALCHEMY_DATABASE_URI"].startswith("sqlite"))


def row_lock(clause: str) -> str:
    """Return a locking clause such as FOR UPDATE. SQLite's one write lock makes it needless."""
    return "" if on_sqlite() else clause


@dataclass
class Transaction:
    last_writes: dict[str, Callable[[], None]] = field(default_factory=dict)
    """Run just before the commit, in the order of their names, to hold busy rows briefly."""
    after_commit: list[Callable[[], None]] = field(default_factory=list)


def live_connection() -> Connection:
    """Return the session's connection, replacing one that was lost outside a transaction."""
    session = db.session()
    connection = session.connection()
    if connection.invalidated and "transaction" not in session.info:
        session.rollback()
        return session.connection()
    return connection


def in_transaction() -> bool:
    return has_app_context() and "transaction" in db.session.info


def current_transaction() -> Transaction:
    current: Transaction = db.session.info["transaction"]
    return current


@contextmanager
def transaction(*, pipelined: bool = False) -> Iterator[None]:
    """Commit the block's writes together, or none of them. Nested blocks join the outer one.

    Keep it short, with no user code or network call: on SQLite it holds up the receiver.
    For `pipelined`, see `driver.pipeline`.
    """
    session = db.session()
    if "transaction" in session.info:
        yield
        return
    connection, sqlite = live_connection(), on_sqlite()
    with write_lock() if sqlite else nullcontext():
        session.info["transaction"] = current = Transaction()
        try:
            # The pipeline must end before the connection can go back to the pool.
            with driver.pipeline(connection) if pipelined and not sqlite else nullcontext():
                driver.send(connection, "BEGIN IMMEDIATE" if sqlite else "BEGIN")
                session.expire_all()
                yield
                session.flush()
                for _name, write in sorted(current.last_writes.items()):
                    write()
                driver.execute(connection, "COMMIT")
            if session.identity_map:  # Otherwise it keeps its connection, which saves a checkout.
                session.commit()
        except BaseException:
            session.rollback()
            raise
        finally:
            del session.info["transaction"]
    for callback in current.after_commit:
        callback()


_through_outages = Retrying(
    retry=retry_if_exception_type(OperationalError),
    wait=wait_exponential(0.05, max=1),
    stop=stop_after_delay(20),
    reraise=True,
)


def persist(commit: Callable[[], object]) -> None:
    """Ride out a short outage, since losing a result means repeating its work."""
    _through_outages(commit)


def one_statement() -> AbstractContextManager[None]:
    """Like `transaction`, for a block with one write. On PostgreSQL it saves two round trips."""
    return transaction() if on_sqlite() else nullcontext()


def take_turns(name: str) -> None:
    """Wait until no other transaction has this name, and keep it until this one ends."""
    if not on_sqlite():
        driver.send(db.session.connection(), f"SELECT pg_advisory_xact_lock({short_hash(name)})")


@contextmanager
def if_free(name: str) -> Iterator[bool]:
    """Yield whether the block is the only one of its name. That holds up no other writer."""
    with ExitStack() as stack:
        if on_sqlite():
            mine = False
            with suppress(BlockingIOError):
                stack.enter_context(_file_lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB))
                mine = True
        else:
            stack.enter_context(transaction(pipelined=True))
            attempt = f"SELECT pg_try_advisory_xact_lock({short_hash(name)})"
            [(mine,)] = driver.execute(db.session.connection(), attempt)
        yield mine


def write_lock() -> AbstractContextManager[None]:
    """SQLite's writers queue here, in the kernel. Its own polling triples the slowest waits."""
    return _file_lock("write", fcntl.LOCK_EX)


@contextmanager
def _file_lock(name: str, mode: int) -> Iterator[None]:
    file = os.open(f"{db.engine.url.database}-{name}.lock", os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(file, mode)
        yield
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do it if a handler has forked.
        os.close(file)
