"""Copies SQLite's write-ahead log into the database while others go on writing.

Left to itself, SQLite does it inside a commit, and every delivery waits for as long as it takes.
"""

from hookkeeper.store import sql
from hookkeeper.store.database import write_lock

CHECK_SECONDS = 0.05
_PAGES = 8000
"""Well below `wal_autocheckpoint`, which still applies where this does not run."""


def checkpoint_if_due() -> None:
    [(_busy, written, copied)] = sql.run("PRAGMA wal_checkpoint(NOOP)")
    if written >= _PAGES and copied < written:
        sql.run("PRAGMA wal_checkpoint(PASSIVE)")
        with write_lock():  # The log starts over only once all of it is copied.
            sql.run("PRAGMA wal_checkpoint(PASSIVE)")
