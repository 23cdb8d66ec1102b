"""The workers' side of the inbox."""

from collections.abc import Iterable

from hookkeeper.store import events, sql
from hookkeeper.store.database import on_sqlite, row_lock


def oldest(limit: int) -> dict[int, bool]:
    """Return a batch whose bodies fit in memory together, and whether each event is new."""
    rows = sql.run(
        f"""SELECT event_pk, is_new, (SELECT size FROM events WHERE id = event_pk) FROM inbox
        ORDER BY event_pk LIMIT {limit} {row_lock("FOR UPDATE SKIP LOCKED")}"""
    )
    fitting = events.fitting_in_memory([size for _, _, size in rows])
    return {event_pk: bool(is_new) for event_pk, is_new, _ in rows[:fitting]}


def has_enough_to_share(batch: int) -> bool:
    """Whether a second worker can prepare a full batch meanwhile. That takes row locks."""
    query = f"SELECT 1 FROM inbox ORDER BY event_pk LIMIT 1 OFFSET {2 * batch}"
    return not on_sqlite() and bool(sql.run(query))


def wait_for_those_before(event_pk: int) -> None:
    """Let earlier batches commit first, so that steps are created in the order of arrival."""
    if not on_sqlite():
        sql.send(
            "SELECT 1 FROM inbox WHERE event_pk < :pk ORDER BY event_pk LIMIT 5000 FOR KEY SHARE",
            pk=event_pk,
        )


def lock(event_pks: Iterable[int]) -> None:
    """Do this before locking the events, and `remove` after: a replay would wait for a removal."""
    query = f"SELECT 1 FROM inbox WHERE event_pk {sql.among_given()} {row_lock('FOR UPDATE')}"
    sql.over(sql.ids(event_pks), query)


def remove(event_pks: Iterable[int]) -> None:
    sql.over(sql.ids(event_pks), f"DELETE FROM inbox WHERE event_pk {sql.among_given()}")
