"""Copies SQLite's write-ahead log into the database while others go on writing.

Left to itself, SQLite does it inside a commit, and every delivery waits for as long as it takes.
"""

import os
from contextlib import suppress
from functools import cache

from sqlalchemy.exc import OperationalError

from hookkeeper.store import sql
from hookkeeper.store.database import db, on_sqlite, write_lock

CHECK_SECONDS = 0.05
_PAGES = 8000
"""Well below `wal_autocheckpoint`, which still applies where nothing here runs."""


def write_back_if_due() -> None:
    written, left = _pages()
    if written >= _PAGES and left:
        for _ in range(2):  # The second round takes what was written during the first.
            write_back()
            # SQLite syncs only once it has caught up, which would leave all of it for the lock.
            os.fsync(_kept_open(db.engine.url.database))
        if _pages()[1] < _PAGES:  # Otherwise a reader, such as a backup, is in the way.
            with write_lock():  # The log starts over only once all of it is copied.
                write_back()


def write_back() -> None:
    if on_sqlite():
        with suppress(OperationalError):  # A full or read-only database can still be backed up.
            sql.run("PRAGMA wal_checkpoint(PASSIVE)")


def clear() -> bool:
    """Empty the log, which holds erased bytes. Return False if a reader still needs them."""
    if not on_sqlite():
        return True
    write_back()
    [(patience,)] = sql.run("PRAGMA busy_timeout")
    sql.run("PRAGMA busy_timeout = 100")  # While it waits for readers, writers wait too.
    [(busy, _written, _copied)] = sql.run("PRAGMA wal_checkpoint(TRUNCATE)")
    sql.run(f"PRAGMA busy_timeout = {patience}")
    return not busy


@cache
def _kept_open(path: str) -> int:
    """Closing any descriptor of the file would drop the locks that SQLite holds on it."""
    return os.open(path, os.O_RDONLY)


def _pages() -> tuple[int, int]:
    """Return how many the log has, and how many of them are not yet copied."""
    [(_busy, written, copied)] = sql.run("PRAGMA wal_checkpoint(NOOP)")
    return written, written - copied
