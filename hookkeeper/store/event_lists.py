"""Lists and counts events without a scan, however many there are.

`event_counts` says which groups of state, source, type and cause exist, and the index
`events_by_group` gives each in time order. A filtered page merges the heads of its groups.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from hookkeeper.store import sql, vitals
from hookkeeper.store.counters import Group
from hookkeeper.store.database import on_sqlite
from hookkeeper.store.records import RecordKey


class Position(NamedTuple):
    """A place in a list, which runs from the greatest to the least."""

    at: float
    id: int


START = Position(1e18, 2**62)


class EventRow(NamedTuple):
    id: int
    source: str
    event_id: str
    type: str
    state: str
    cause: str
    reason: str | None
    received_at: float
    created_at: float | None
    changed_at: float
    backfilled: bool
    size: int
    secret: int | None
    account: str | None
    api_version: str | None
    object_type: str | None
    object_id: str | None
    amount: int | None
    currency: str | None

    @property
    def group(self) -> Group:
        return Group(self.state, self.source, self.type, self.cause)


class _Slice(NamedTuple):
    state: str
    source: str
    type: str
    cause: str
    since: float
    before_at: float
    before_id: int


class _Text(NamedTuple):
    id: str


_IN_SLICE = """(e.state, e.source, e.type, e.cause) = (g.state, g.source, g.type, g.cause)
    AND e.received_at >= g.since AND (e.received_at, e.id) < (g.before_at, g.before_id)"""


def rows(event_pks: Iterable[int]) -> dict[int, EventRow]:
    query = f"SELECT {', '.join(EventRow._fields)} FROM events WHERE id {sql.among_given()}"
    return {row[0]: EventRow(*row) for row in sql.over(sql.ids(event_pks), query)}


def sizes(event_pks: Iterable[int]) -> dict[int, int]:
    query = f"SELECT id, size FROM events WHERE id {sql.among_given()}"
    return dict(sql.over(sql.ids(event_pks), query))


def carriers_of(keys: Iterable[RecordKey]) -> dict[RecordKey, int | None]:
    """Return, for each record that exists, the event that carried its state."""
    found = sql.over(
        sorted(set(keys)),
        """SELECT source, type, object_id, event_pk
        FROM given JOIN records USING (source, type, object_id)""",
    )
    return {RecordKey(*row[:3]): row[3] for row in found}


def named(event_ids: Collection[str]) -> dict[int, str]:
    """Return the events that have exactly these ids of a provider's."""
    query = f"SELECT id, event_id FROM events WHERE event_id {sql.among_given()}"
    return dict(sql.over([_Text(event_id) for event_id in event_ids], query))


def last_id() -> int:
    [(newest,)] = sql.run("SELECT coalesce(max(id), 0) FROM events")
    return int(newest)


def newest(since: float, before: Position, limit: int) -> list[Position]:
    found = sql.run(
        """SELECT received_at, id FROM events
        WHERE received_at >= :since AND (received_at, id) < (:at, :id)
        ORDER BY received_at DESC, id DESC LIMIT :limit""",
        since=since,
        limit=limit,
        **before._asdict(),
    )
    return [Position(*row) for row in found]


def neighbours(event: EventRow) -> tuple[int | None, int | None]:
    """Return the next newer and the next older event in the same state and with the same cause."""
    here = Position(event.received_at, event.id)
    alike = [g for g in vitals.groups() if (g.state, g.cause) == (event.state, event.cause)]
    older = newest_in(alike, 0, here, 1)
    newer = sql.over(
        [_Slice(*group, here.at, *here) for group in alike],
        _joined(_IN_SLICE.replace(") < (", ") > ("), "e.received_at, e.id", 1),
    )
    return min((row[:2] for row in newer), default=(0, None))[1], older[0].id if older else None


def newest_in(
    chosen: Sequence[Group], since: float, before: Position, limit: int
) -> list[Position]:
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


def count_in(chosen: Sequence[Group], since: float, before: Position, limit: int) -> int:
    """Count, but only up to about `limit`."""
    pairs = "CROSS JOIN events e WHERE" if on_sqlite() else "CROSS JOIN LATERAL"
    inner = _IN_SLICE if on_sqlite() else f"(SELECT 1 FROM events e WHERE {_IN_SLICE} OFFSET 0) e"
    counts = sql.over(
        [_Slice(*group, since, *before) for group in chosen],
        f"SELECT count(*) FROM (SELECT 1 FROM given g {pairs} {inner} LIMIT {limit:d}) some_rows",
    )
    return sum(count for (count,) in counts)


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
