"""Finds and counts events by time without a scan, however many there are.

`event_counts` says which groups of state, source, type and cause exist, and the index
`events_by_group` gives each in time order. A filtered page merges the heads of its groups. Where
those are many, it first tries the nearest events, which usually fill it.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Subquery, func, select, tuple_

from hookkeeper.store import groups, sql
from hookkeeper.store.counters import Group
from hookkeeper.store.database import db, on_sqlite
from hookkeeper.store.groups import Choice
from hookkeeper.store.tables.events import Event

MANY_GROUPS = 200
_NEAREST = 2000


class Position(NamedTuple):
    """A place in a list, which runs from the greatest to the least."""

    at: float
    id: int


START = Position(1e18, 2**62)


class _Slice(NamedTuple):
    state: str
    source: str
    type: str
    cause: str
    since: float
    before_at: float
    before_id: int


_IN_GROUP = "(e.state, e.source, e.type, e.cause) = (g.state, g.source, g.type, g.cause)"
_IN_SLICE = f"""{_IN_GROUP}
    AND e.received_at >= g.since AND (e.received_at, e.id) < (g.before_at, g.before_id)"""
_POSITION = tuple_(Event.received_at, Event.id)


def newest(choice: Choice, since: float, before: Position, limit: int) -> list[Position]:
    if choice == Choice():
        return _among(_older(since, before, limit), choice, limit)
    if len(few := groups.chosen(choice, MANY_GROUPS)) < MANY_GROUPS:
        return _merged(few, since, before, limit)
    found = _among(_older(since, before, _NEAREST), choice, limit)
    return found if len(found) == limit else _merged(groups.chosen(choice), since, before, limit)


def neighbours(choice: Choice, here: Position) -> tuple[int | None, int | None]:
    """Return the next newer and the next older event."""
    newer, older = _next_newer(choice, here), newest(choice, 0, here, 1)
    return newer, older[0].id if older else None


def counts(choice: Choice, since: float, before: Position, limit: int) -> Counter[str]:
    """Count by state, but each only up to about `limit`."""
    if len(groups.chosen(choice, MANY_GROUPS)) == MANY_GROUPS:
        period = _older(since, before, limit).c
        chosen = func.count().filter(*choice.conditions(period))
        rows = _run(select(period.state, func.count(), chosen).group_by(period.state))
        if sum(every for _, every, _ in rows) < limit:
            return Counter({state: number for state, _, number in rows})
    found: Counter[str] = Counter()
    for state in groups.counts(choice, "state"):
        left = groups.chosen(choice._replace(state=[state]))
        while left and found[state] < limit:
            found[state] += _count(left[:MANY_GROUPS], since, before, limit)
            del left[:MANY_GROUPS]
    return found


def failed(since: float, until: float, before: Position, limit: int) -> list[Position]:
    """Return each event that failed in the period, at its last failure in it."""
    found = sql.run(
        """SELECT at, event_pk FROM failures f WHERE at >= :since AND (at, event_pk) < (:at, :id)
        AND f.at = (SELECT max(at) FROM failures WHERE event_pk = f.event_pk AND at < :until)
        ORDER BY at DESC, event_pk DESC LIMIT :limit""",
        since=since,
        until=until,
        limit=limit,
        **before._asdict(),
    )
    return [Position(*row) for row in found]


def failed_between(event_pk: int, since: float, until: float) -> bool:
    query = "SELECT 1 FROM failures WHERE event_pk = :pk AND at >= :since AND at < :until LIMIT 1"
    return bool(sql.run(query, pk=event_pk, since=since, until=until))


def last_deliveries() -> dict[str, float]:
    """Return, by source, when its newest event came that was not backfilled."""
    # The limit keeps it from reading through a group that was imported whole.
    rows = sql.run(
        f"""SELECT source, max((
            SELECT received_at FROM (
                SELECT received_at, backfilled FROM events e WHERE {_IN_GROUP}
                ORDER BY received_at DESC LIMIT 100
            ) newest WHERE NOT backfilled LIMIT 1
        )) FROM event_counts g WHERE count > 0 GROUP BY source"""
    )
    return {source: at for source, at in rows if at is not None}


def _nearest(limit: int, where: Sequence[Any], order: Sequence[Any]) -> Subquery:
    columns = (getattr(Event, name) for name in ("received_at", "id", *Group._fields))
    return select(*columns).where(*where).order_by(*order).limit(limit).subquery()


def _older(since: float, before: Position, limit: int) -> Subquery:
    where = (Event.received_at >= since, tuple(before) > _POSITION)
    return _nearest(limit, where, (Event.received_at.desc(), Event.id.desc()))


def _among(events: Subquery, choice: Choice, limit: int) -> list[Position]:
    query = select(events.c.received_at, events.c.id).where(*choice.conditions(events.c))
    return sorted(map(Position._make, _run(query)), reverse=True)[:limit]


def _next_newer(choice: Choice, here: Position) -> int | None:
    if len(chosen := groups.chosen(choice, MANY_GROUPS)) == MANY_GROUPS:
        events = _nearest(_NEAREST, [tuple(here) < _POSITION], (Event.received_at, Event.id))
        if found := _among(events, choice, _NEAREST):
            return found[-1].id
        if _run(select(func.count()).select_from(events))[0][0] < _NEAREST:
            return None
        chosen = groups.chosen(choice)
    heads = sql.over(
        [_Slice(*group, here.at, *here) for group in chosen],
        _joined(_IN_SLICE.replace(") < (", ") > ("), "e.received_at, e.id", 1),
    )
    return min(Position(*row[:2]) for row in heads).id if heads else None


def _merged(chosen: Sequence[Group], since: float, before: Position, limit: int) -> list[Position]:
    heads = sorted(_newest_of_each(chosen, since, before, 1), reverse=True)[:limit]
    if len(heads) == limit:  # These alone fill the page, so nothing older can be on it.
        since = heads[-1][0].at
    # The heads bound the result only loosely, so take a share of each group and then tighten.
    share = 2 * limit // max(len(heads), 1) + 1
    best = [group for _, group in heads]
    found = sorted(_newest_of_each(best, since, before, min(share, limit)), reverse=True)
    if share < limit:
        since = found[limit - 1][0].at if len(found) >= limit else since
        found = sorted(_newest_of_each(best, since, before, limit), reverse=True)
    return [position for position, _ in found[:limit]]


def _count(chosen: Sequence[Group], since: float, before: Position, limit: int) -> int:
    pairs = "CROSS JOIN events e WHERE" if on_sqlite() else "CROSS JOIN LATERAL"
    inner = _IN_SLICE if on_sqlite() else f"(SELECT 1 FROM events e WHERE {_IN_SLICE} OFFSET 0) e"
    found = sql.over(
        [_Slice(*group, since, *before) for group in chosen],
        f"SELECT count(*) FROM (SELECT 1 FROM given g {pairs} {inner} LIMIT {limit:d}) some_rows",
    )
    return sum(count for (count,) in found)


def _newest_of_each(
    chosen: Sequence[Group], since: float, before: Position, limit: int
) -> list[tuple[Position, Group]]:
    found = sql.over(
        [_Slice(*group, since, *before) for group in chosen],
        _joined(_IN_SLICE, "e.received_at DESC, e.id DESC", limit),
    )
    return [(Position(*row[:2]), Group(*row[2:])) for row in found]


def _joined(condition: str, order: str, limit: int) -> str:
    """Select the first events of each given slice. SQLite has no LATERAL."""
    first = f"FROM events e WHERE {condition} ORDER BY {order} LIMIT {limit:d}"
    join = (
        f"events found WHERE found.id IN (SELECT e.id {first})"
        if on_sqlite()
        else f"LATERAL (SELECT e.received_at, e.id {first}) found"
    )
    return f"""SELECT found.received_at, found.id, g.state, g.source, g.type, g.cause
        FROM given g CROSS JOIN {join}"""


def _run(query: Any) -> Sequence[Any]:
    return db.session.connection().execute(query).all()
