"""Moves SQLite's write-ahead log into the database file. On PostgreSQL these do nothing."""

from contextlib import suppress

from sqlalchemy.exc import OperationalError

from hookkeeper.store import sql
from hookkeeper.store.database import on_sqlite


def write_back() -> None:
    """It holds up no writer. Left undone, it falls to a later commit, such as a delivery's."""
    if on_sqlite():
        with suppress(OperationalError):  # A full or read-only database can still be backed up.
            sql.run("PRAGMA wal_checkpoint(PASSIVE)")


def clear() -> None:
    """The log holds erased bytes until it is written over."""
    if on_sqlite():
        [(patience,)] = sql.run("PRAGMA busy_timeout")
        sql.run("PRAGMA busy_timeout = 500")  # While it waits for readers, writers wait too.
        sql.run("PRAGMA wal_checkpoint(TRUNCATE)")
        sql.run(f"PRAGMA busy_timeout = {patience}")
