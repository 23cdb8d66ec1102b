"""Connections and transactions, on SQLite and PostgreSQL alike.

Connections autocommit, so a read holds no snapshot open. Every write goes in `transaction()`.
"""

import fcntl
import select
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pysqlite3
from flask import Flask, current_app, has_app_context
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import BigInteger, Connection, Double, LargeBinary, MetaData, Text, event
from sqlalchemy.exc import DBAPIError, DisconnectionError, OperationalError
from sqlalchemy.orm import DeclarativeBase, registry
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from hookkeeper.errors import UserError
from hookkeeper.text import short_hash

LOCK_WAIT_SECONDS = 5


class Base(DeclarativeBase):
    registry = registry(
        metadata=MetaData(
            naming_convention={
                "ix": "%(table_name)s_by_%(column_0_N_name)s",
                "uq": "%(table_name)s_unique_%(column_0_N_name)s",
            }
        ),
        # Times are Unix seconds in a float, which neither database can shift into another zone.
        type_annotation_map={int: BigInteger, float: Double, str: Text, bytes: LargeBinary},
    )


db = SQLAlchemy(model_class=Base, session_options={"expire_on_commit": False})

# For these types the driver would search for an adapter at each value, at a high cost.
pysqlite3.register_adapter(type(None), {}.get)
pysqlite3.register_adapter(bool, int)
pysqlite3.register_adapter(bytes, bytes)

_SQLITE_SETUP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -6000;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 12000;
    PRAGMA journal_size_limit = 67108864;
"""
# Our tables grow faster than their statistics, so plans made while one is small must not scan it.
# A process that stalls inside a transaction must not keep its locks.
_POSTGRES_SETUP = """
    SET enable_seqscan = off;
    SET enable_mergejoin = off;
    SET cpu_index_tuple_cost = 1;
    SET random_page_cost = 1.1;
    SET jit = off;
    SET idle_in_transaction_session_timeout = '30s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
"""


def connect(app: Flask, url: str) -> None:
    sqlite = url.startswith("sqlite")
    options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 30}
    if sqlite:
        # Python's own SQLite is often older than the fix for a race that can corrupt a WAL.
        options["module"] = pysqlite3.dbapi2
        options["connect_args"] = {"isolation_level": None, "timeout": LOCK_WAIT_SECONDS}
    elif not find_spec("psycopg"):
        raise UserError("database_url: PostgreSQL needs Hookkeeper's `postgres` extra installed.")
    else:
        options["connect_args"] = {
            "autocommit": True,
            "connect_timeout": LOCK_WAIT_SECONDS,
            "keepalives_idle": 30,
            "tcp_user_timeout": 30_000,
            "prepare_threshold": 2**31,  # Only `execute` prepares its statements.
        }
    app.config.update(SQLALCHEMY_DATABASE_URI=url, SQLALCHEMY_ENGINE_OPTIONS=options)
    db.init_app(app)

    def set_up(connection: Any, _record: object) -> None:
        if sqlite:
            connection.executescript(_SQLITE_SETUP)
        else:
            connection.prepared_max = 400
            connection.execute(_POSTGRES_SETUP)

    with app.app_context():
        event.listen(db.engine, "connect", set_up)
        if not sqlite:
            event.listen(db.engine, "checkout", _replace_if_closed)


def _replace_if_closed(connection: Any, *_: object) -> None:
    """An idle connection has something to read only if the server hung up. It saves a ping."""
    idle = select.poll()
    idle.register(connection.fileno(), select.POLLIN)
    if idle.poll(0):
        raise DisconnectionError


def execute(
    connection: Connection, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
) -> list[Any]:
    """Return plain tuples from the driver. SQLAlchemy's results cost more than most statements."""
    driver: Any = connection.connection.dbapi_connection
    dialect = connection.dialect
    try:
        if dialect.name == "sqlite":
            return list(driver.execute(sql, parameters))
        cursor = driver.execute(sql, parameters, prepare=True, binary=True)
        return cursor.fetchall() if cursor.pgresult.nfields else []
    except dialect.loaded_dbapi.Error as error:
        if dialect.is_disconnect(error, driver, None):
            connection.invalidate()
            db.session.rollback()  # So that the next statement gets a new connection.
        raise DBAPIError.instance(sql, None, error, dialect.loaded_dbapi.Error) from error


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


def in_transaction() -> bool:
    return has_app_context() and "transaction" in db.session.info


def current_transaction() -> Transaction:
    current: Transaction = db.session.info["transaction"]
    return current


@contextmanager
def transaction() -> Iterator[None]:
    """Commit the block's writes together, or none of them. Nested blocks join the outer one.

    Keep it short, with no user code or network call: on SQLite it holds up the receiver.
    """
    session = db.session()
    if "transaction" in session.info:
        yield
        return
    session.info["transaction"] = current = Transaction()
    with ExitStack() as stack:
        stack.callback(session.info.pop, "transaction")
        try:
            connection = session.connection()
            if on_sqlite():
                # Waiters queue in the kernel. SQLite's own polling triples the slowest waits.
                stack.enter_context(_file_lock("write", fcntl.LOCK_EX))
            execute(connection, "BEGIN IMMEDIATE" if on_sqlite() else "BEGIN")
            session.expire_all()
            yield
            session.flush()
            for _name, write in sorted(current.last_writes.items()):
                write()
            execute(connection, "COMMIT")
            if session.identity_map:  # Otherwise it keeps its connection, which saves a checkout.
                session.commit()
        except BaseException:
            session.rollback()
            raise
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
        execute(db.session.connection(), f"SELECT pg_advisory_xact_lock({short_hash(name)})")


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
            stack.enter_context(transaction())
            attempt = f"SELECT pg_try_advisory_xact_lock({short_hash(name)})"
            [(mine,)] = execute(db.session.connection(), attempt)
        yield mine


@contextmanager
def _file_lock(name: str, mode: int) -> Iterator[None]:
    with Path(f"{db.engine.url.database}-{name}.lock").open("ab", buffering=0) as file:
        fcntl.flock(file, mode)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do it if a handler has forked.
