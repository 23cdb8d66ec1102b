"""What we hold of one source, as reconciliation asks about it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import case, func, or_, select

from hookkeeper.store import sql
from hookkeeper.store.database import db
from hookkeeper.store.states import DEAD, HELD, PENDING, PROCESSING, RETRYING
from hookkeeper.store.tables.events import Event
from hookkeeper.store.tables.records import Record
from hookkeeper.store.terms import SEGMENT_EVENTS, hashed

_WALK = 5000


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


class Stuck(NamedTuple):
    span: int
    state: str
    currency: str | None
    events: int
    amount: int


def events(source: str, event_ids: Iterable[str]) -> dict[str, Known]:
    rows = sql.over(
        [_Name(source, event_id) for event_id in event_ids],
        "SELECT event_id, id, amount, currency FROM given JOIN events USING (event_id, source)",
    )
    return {row[0]: Known(*row[1:]) for row in rows}


def first_delivery(source: str) -> float | None:
    if not types(source):
        return None
    delivered = select(Event.received_at).filter_by(source=source, backfilled=False)
    return db.session.scalar(delivered.order_by(Event.received_at).limit(1))


def types(source: str) -> list[str]:
    query = "SELECT DISTINCT type FROM event_counts WHERE source = :source ORDER BY type"
    return [type for (type,) in sql.run(query, source=source)]


def delivered(source: str, since: float, until: float) -> list[tuple[str | None, str, int]]:
    """Count, by account and type, the trusted deliveries of the events created in a window."""
    query = (
        select(Event.account, Event.type, func.count())
        .filter_by(source=source, backfilled=False)
        .where(
            Event.received_at >= since,
            Event.state != HELD,
            Event.discarded_from.is_distinct_from(HELD),
        )
        .where(func.coalesce(Event.created_at, Event.received_at).between(since, until))
    )
    return list(db.session.execute(query.group_by(Event.account, Event.type)))


def delivered_version(source: str, since: float) -> str | None:
    """Return the API version of the latest trusted delivery that has one."""
    query = (
        select(Event.api_version)
        .filter_by(source=source, backfilled=False)
        .where(Event.received_at >= since, Event.api_version.is_not(None), Event.state != HELD)
    )
    return db.session.scalar(query.order_by(Event.received_at.desc()).limit(1))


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
        """SELECT id, object_id, account FROM records
        WHERE id > :after AND source = :source AND type = :type AND NOT deleted
            AND data IS NOT NULL AND coalesce(at, updated_at) >= :since
        ORDER BY id LIMIT :limit""",
        after=after,
        source=source,
        type=type,
        since=since,
        limit=_WALK,
    ):
        yield [Listed(*row) for row in rows]
        after = rows[-1][0]


def newest_records(source: str, type: str, limit: int) -> list[Listed]:
    query = select(Record.id, Record.object_id, Record.account)
    query = query.filter_by(source=source, type=type, deleted=False).order_by(Record.id.desc())
    return [Listed(*row) for row in db.session.execute(query.limit(limit))]


def events_about(source: str, object_ids: Sequence[str], since: float) -> list[Event]:
    """Return the events received since a time that are about these objects, oldest first."""
    earliest = select(Event.id).where(Event.received_at >= since).order_by(Event.received_at)
    if (first := db.session.scalar(earliest.limit(1))) is None:
        return []
    last = db.session.scalar(select(func.max(Event.id))) or first
    # Ids are not strictly in order of time, so the search starts a segment early.
    segments = range(first // SEGMENT_EVENTS - 1, last // SEGMENT_EVENTS + 1)
    rows = sql.over(
        [_Term(segment, term) for term in map(hashed, object_ids) for segment in segments],
        "SELECT event_pk FROM given JOIN terms USING (segment, term)",
    )
    wanted, pks = set(object_ids), sorted({pk for (pk,) in rows})
    return [
        event
        for start in range(0, len(pks), _WALK)
        for event in db.session.scalars(
            select(Event)
            .where(Event.id.in_(pks[start : start + _WALK]))
            .order_by(Event.id)
            .execution_options(populate_existing=True)
        )
        if event.source == source and event.object_id in wanted and event.received_at >= since
    ]


def stuck(source: str, edges: Sequence[float], overdue_before: float) -> list[Stuck]:
    """Sum the dead, held and overdue events by span: span N ends at edge N."""
    span = case(*((Event.received_at < edge, n) for n, edge in enumerate(edges)), else_=len(edges))
    waiting = (
        select(span.label("span"), Event.state, Event.currency, Event.amount)
        .where(Event.source == source, Event.state.in_((DEAD, HELD, PENDING, PROCESSING, RETRYING)))
        .where(or_(Event.state.in_((DEAD, HELD)), Event.received_at < overdue_before))
        .subquery()
    )
    group = waiting.c.span, waiting.c.state, waiting.c.currency
    # Summed as floats, since SQLite raises where integers overflow.
    query = select(*group, func.count(), func.sum(waiting.c.amount * 1.0)).group_by(*group)
    return [Stuck(*row[:4], int(row[4] or 0)) for row in db.session.execute(query)]
