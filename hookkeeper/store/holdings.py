"""What we hold of one source, as reconciliation asks about it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from hookkeeper.store import event_lists, slices, sql
from hookkeeper.store.counters import Group
from hookkeeper.store.database import db
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.records import OF_ONE_KIND
from hookkeeper.store.states import HELD
from hookkeeper.store.tables.events import Event
from hookkeeper.store.terms import SEGMENT_EVENTS, hashed

_WALK = 5000
_DELIVERED = f"NOT backfilled AND coalesce(discarded_from, '') <> '{HELD}'"


class _Name(NamedTuple):
    source: str
    event_id: str


class _Term(NamedTuple):
    segment: int
    term: int


class Known(NamedTuple):
    id: int
    amount: int | None
    currency: str | None


class Listed(NamedTuple):
    """A record, without its data."""

    id: int
    object_id: str
    account: str | None


def events(source: str, event_ids: Iterable[str]) -> dict[str, Known]:
    rows = sql.over(
        [_Name(source, event_id) for event_id in event_ids],
        "SELECT event_id, id, amount, currency FROM given JOIN events USING (event_id, source)",
    )
    return {row[0]: Known(*row[1:]) for row in rows}


def first_delivery(source: str) -> float | None:
    firsts = slices.first(slices.of(slices.groups(source)), "received_at", "NOT backfilled")
    return min((at for _, at in firsts), default=None)


def types(source: str) -> list[str]:
    return sorted({group.type for group in slices.groups(source)})


def accounts(source: str, since: float) -> set[str | None]:
    """Return the accounts of the trusted deliveries since a time."""
    rows = slices.select(slices.of(_trusted(source), since), "DISTINCT account", _DELIVERED)
    return {account for (account,) in rows}


def delivered(source: str, since: float, until: float) -> list[tuple[str, str | None, int]]:
    """Count the trusted deliveries of the events created in a window, by type and account."""
    in_window = f"coalesce(created_at, received_at) BETWEEN g.since AND {until:f}"
    tail = f"{_DELIVERED} AND {in_window} GROUP BY 1, 2"
    return slices.select(slices.of(_trusted(source), since), "g.type, account, count(*)", tail)


def delivered_version(source: str, since: float) -> str | None:
    """Return the API version of the latest trusted delivery, of a type that has one."""
    groups = slices.of(_trusted(source), since)
    latest = slices.first(groups, "id", "NOT backfilled", order="DESC")
    query = f"""SELECT received_at, api_version FROM events
        WHERE id {sql.among_given()} AND api_version IS NOT NULL"""
    versions: list[tuple[float, str]] = sql.over(sql.ids(id for _, id in latest), query)
    return max(versions)[1] if versions else None


def _trusted(source: str) -> list[Group]:
    return [group for group in slices.groups(source) if group.state != HELD]


def awaited(source: str, object_ids: Sequence[str], states: Sequence[str]) -> set[str]:
    """Return the objects that an event in one of the states is about."""
    query = select(Event.object_id).where(
        Event.state.in_(states), Event.source == source, Event.object_id.in_(object_ids)
    )
    return {id for id in db.session.scalars(query) if id}


def records(source: str, type: str, since: float) -> Iterator[list[Listed]]:
    """Yield batches of the records that have data, are not deleted and were heard of since."""
    after = 0
    while rows := sql.run(
        f"""SELECT id, object_id, account FROM records
        WHERE {OF_ONE_KIND} AND id > :after AND NOT deleted
            AND data IS NOT NULL AND coalesce(at, updated_at) >= :since
        ORDER BY type, id LIMIT :limit""",
        after=after,
        source=source,
        type=type,
        since=since,
        limit=_WALK,
    ):
        yield [Listed(*row) for row in rows]
        after = rows[-1][0]


def newest_records(source: str, type: str, limit: int, *, own_only: bool = False) -> list[Listed]:
    """`own_only` leaves out those of connected accounts."""
    query = f"""SELECT id, object_id, account FROM records WHERE {OF_ONE_KIND} AND NOT deleted
        {"AND account IS NULL" if own_only else ""} ORDER BY type DESC, id DESC LIMIT :limit"""
    return [Listed(*row) for row in sql.run(query, source=source, type=type, limit=limit)]


def events_about(source: str, object_ids: Sequence[str], since: float) -> list[EventRow]:
    """Return the events received since a time that are about these objects, oldest first."""
    earliest = select(Event.id).where(Event.received_at >= since).order_by(Event.received_at)
    if (first := db.session.scalar(earliest.limit(1))) is None:
        return []
    last = db.session.scalar(select(func.max(Event.id))) or first
    # Ids are not strictly in order of time, so the search starts a segment early.
    segments = range(first // SEGMENT_EVENTS - 1, last // SEGMENT_EVENTS + 1)
    mentions = sql.over(
        [_Term(segment, term) for term in map(hashed, object_ids) for segment in segments],
        "SELECT event_pk FROM given JOIN terms USING (segment, term)",
    )
    wanted = set(object_ids)
    return sorted(
        event
        for event in event_lists.rows(pk for (pk,) in mentions).values()
        if event.source == source and event.object_id in wanted and event.received_at >= since
    )
