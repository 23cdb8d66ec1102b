"""Questions about a database that may have none of our tables yet."""

from contextlib import suppress

from hookkeeper.store import sql
from hookkeeper.store.database import on_sqlite, transaction


class _Undo(Exception):
    pass


def server_time() -> float | None:
    """Return None for SQLite, whose clock is ours."""
    if on_sqlite():
        return None
    return float(sql.run("SELECT extract(epoch FROM clock_timestamp())")[0][0])


def try_creating_a_table() -> None:
    with suppress(_Undo), transaction():
        sql.run("CREATE TABLE hookkeeper_check (id integer)")
        raise _Undo
