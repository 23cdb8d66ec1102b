"""The workers' side of the inbox."""

from collections.abc import Iterable

from hookkeeper.store import events, sql


def oldest(limit: int) -> list[int]:
    """Return a batch whose bodies fit in memory together."""
    rows = sql.run(
        f"""SELECT event_pk, (SELECT size FROM events WHERE id = event_pk) FROM inbox
        ORDER BY event_pk LIMIT {limit}"""
    )
    return [event_pk for event_pk, _ in rows[: events.fitting_in_memory([row[1] for row in rows])]]


def remove(event_pks: Iterable[int]) -> None:
    sql.over(sql.ids(event_pks), f"DELETE FROM inbox WHERE event_pk {sql.among_given()}")
