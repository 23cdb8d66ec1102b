"""Reads a source's events through their groups, so that no other source's or day's are touched."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hookkeeper.store import sql
from hookkeeper.store.counters import Group
from hookkeeper.store.database import on_sqlite
from hookkeeper.store.states import EVENT_STATES

FOREVER = 1e18
_IN_SLICE = """(e.state, e.source, e.type, e.cause) = (g.state, g.source, g.type, g.cause)
    AND e.received_at >= g.since AND e.received_at < g.until"""


class Slice(NamedTuple):
    """The events of one group that were received in a span of time."""

    state: str
    source: str
    type: str
    cause: str
    since: float
    until: float


def groups(source: str, states: Sequence[str] = EVENT_STATES) -> dict[Group, int]:
    """Return each group that has events, with their number."""
    rows = sql.run(
        f"""SELECT state, source, type, cause, sum(count) FROM event_counts
        WHERE state IN ({", ".join(map(repr, states))}) AND source = :source
        GROUP BY state, source, type, cause HAVING sum(count) > 0""",
        source=source,
    )
    return {Group(*row[:4]): int(row[4]) for row in rows}


def of(groups: Iterable[Group], since: float = 0, until: float = FOREVER) -> list[Slice]:
    return [Slice(*group, since, until) for group in groups if since < until]


def first(
    slices: Sequence[Slice], column: str, condition: str = "true", order: str = "ASC"
) -> list[tuple[Slice, Any]]:
    """Return each slice that has such an event, with a column of the first of them."""
    rows = sql.over(
        slices,
        f"""SELECT g.*, (SELECT {column} FROM events e WHERE {_IN_SLICE} AND {condition}
        ORDER BY e.received_at {order} LIMIT 1) FROM given g""",
    )
    return [(Slice(*row[:-1]), row[-1]) for row in rows if row[-1] is not None]


def select(slices: Sequence[Slice], columns: str, tail: str) -> list[Any]:
    """Select from the slices `g` and their events `e`. A sum may come in several rows."""
    # Both forms keep the planner from starting with the events.
    events = (
        f"events e WHERE {_IN_SLICE} AND"
        if on_sqlite()
        else f"LATERAL (SELECT * FROM events e WHERE {_IN_SLICE} OFFSET 0) e WHERE"
    )
    return sql.over(slices, f"SELECT {columns} FROM given g CROSS JOIN {events} {tail}")
