"""Brings a database up to this release's schema, and refuses one that it must not touch."""

import pkgutil
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import MetaData, inspect

from hookkeeper.errors import UserError
from hookkeeper.store import sql, tables
from hookkeeper.store.database import Base, db, on_sqlite, take_turns, transaction

if TYPE_CHECKING:
    from alembic.config import Config

VERSION_TABLE = "hookkeeper_version"
"""Not Alembic's default name, which an application that shares the database may be using."""
MOVED = "moved"
"""The version of a SQLite file whose data now lives in PostgreSQL."""


def metadata() -> MetaData:
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    return Base.metadata


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": db.session.connection(), "metadata": metadata()})
    config.set_main_option("script_location", "hookkeeper.store:migrations")
    return config


def migrate() -> None:
    """Safe to run from several machines at once. A current database costs no lock or import."""
    metadata()
    if is_current():
        return
    from alembic import command

    with transaction():
        take_turns("migrate")
        if not is_current():
            refuse_if_unfit()
            command.upgrade(alembic_config(), "head")


def is_current() -> bool:
    known, stored = _revisions(), version()
    if stored == MOVED:
        raise UserError("This database was moved to PostgreSQL. Set database_url to the new one.")
    if stored and stored not in known:
        raise UserError(
            f"This database was written by a newer Hookkeeper: its schema is {stored}, and this "
            f"release knows up to {known[-1]}. Upgrade Hookkeeper, or restore an earlier backup."
        )
    return stored == max(known, default=None)


def version() -> str | None:
    if not inspect(db.session.connection()).has_table(VERSION_TABLE):
        return None
    return next((found for (found,) in sql.run(f"SELECT version_num FROM {VERSION_TABLE}")), None)


def refuse_if_unfit() -> None:
    """For a database that has yet to be migrated."""
    taken = set(inspect(db.session.connection()).get_table_names()) & set(metadata().tables)
    if taken and version() is None:
        raise UserError(
            f"database_url: the database already has a table named {min(taken)} that "
            "Hookkeeper did not create. Give Hookkeeper a database of its own."
        )
    if not on_sqlite() and (encoding := sql.run("SHOW server_encoding")[0][0]) != "UTF8":
        raise UserError(
            f"database_url: the database's encoding is {encoding}, which cannot hold every event. "
            "Create one with ENCODING 'UTF8' TEMPLATE template0."
        )


def mark_as_moved() -> None:
    """An event stored in the old file, by a process that is still up, would never be seen."""
    sql.run(f"UPDATE {VERSION_TABLE} SET version_num = :moved", moved=MOVED)
    sql.run(
        """CREATE TRIGGER moved_to_postgres BEFORE INSERT ON events
        BEGIN SELECT RAISE(ABORT, 'This database was moved to PostgreSQL.'); END"""
    )


def _revisions() -> list[str]:
    """A migration's file name starts with its revision."""
    files = Path(__file__).with_name("migrations").glob("versions/[0-9]*.py")
    return sorted(file.name.partition("_")[0] for file in files)
