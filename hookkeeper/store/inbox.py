"""Stores arrivals, and hands them to the workers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hookkeeper import clock
from hookkeeper.providers import Seal
from hookkeeper.store import counters, doorbell, seals, sql
from hookkeeper.store.states import HELD


class NewEvent(NamedTuple):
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


@dataclass(slots=True)
class Arrival:
    event: NewEvent
    headers: str
    body: bytes
    seal: Seal | None = None


class _Payload(NamedTuple):
    event_pk: int
    headers: str
    body: bytes


class _Repeat(NamedTuple):
    source: str
    event_id: str
    times: int
    at: float


class _Key(NamedTuple):
    source: str
    event_id: str


def read_ahead(arrivals: Sequence[Arrival]) -> None:
    sql.read_ahead("events", _Key, (arrival.event[:2] for arrival in arrivals))


def store(arrivals: Sequence[Arrival]) -> list[int | None]:
    """Return each arrival's new id, or None for a duplicate."""
    _hold_replays([arrival for arrival in arrivals if arrival.seal])
    first_of_each = {a.event[:2]: a.event for a in reversed(arrivals)}
    rows = sql.insert(
        "events",
        # Oldest first, which also gives every receiver the same lock order.
        sorted(first_of_each.values(), key=lambda e: (e.created_at or 0, e.event_id, e.source)),
        "ON CONFLICT (event_id, source) DO NOTHING RETURNING source, event_id, id",
    )
    inserted = {(source, event_id): pk for source, event_id, pk in rows}
    counts = counters.changes()
    pks, payloads = [], []
    repeats: Counter[tuple[str, str]] = Counter()
    for arrival in arrivals:
        event = arrival.event
        pks.append(pk := inserted.pop(event[:2], None))
        if pk:
            payloads.append(_Payload(pk, arrival.headers, arrival.body))
            counts.events[event.state, event.source, event.type, event.cause] += 1
            counts.tallies["backfilled" if event.backfilled else "received", event.source] += 1
        elif not event.backfilled:
            repeats[event[:2]] += 1
            counts.tallies["duplicates", event.source] += 1
    sql.insert("payloads", payloads)
    sql.over(sql.ids(p.event_pk for p in payloads), "INSERT INTO inbox SELECT id, true FROM given")
    _count_duplicates(repeats)
    if payloads:
        doorbell.ring_after_commit()
    return pks


def _hold_replays(sealed: Sequence[Arrival]) -> None:
    claims = [seals.Claim(*a.event[:2], a.event.received_at, a.seal) for a in sealed if a.seal]
    for arrival, earlier in zip(sealed, seals.claim(claims), strict=True):
        if earlier:
            reason = f"It is a possible replay: what its sender signed first came as {earlier}."
            arrival.event = arrival.event._replace(state=HELD, reason=reason)


def _count_duplicates(repeats: Counter[tuple[str, str]]) -> None:
    sql.over(
        [_Repeat(*key, times, clock.now()) for key, times in sorted(repeats.items())],
        """INSERT INTO duplicates (event_pk, count, first_at, last_at)
        SELECT id, times, at, at FROM given JOIN events USING (source, event_id)
        WHERE true ORDER BY id
        ON CONFLICT (event_pk)
        DO UPDATE SET count = duplicates.count + excluded.count, last_at = excluded.last_at""",
    )


def add(event_pks: Iterable[int]) -> None:
    """Have stored events taken up again."""
    sql.over(
        sql.ids(event_pks),
        "INSERT INTO inbox (event_pk) SELECT id FROM given WHERE true ON CONFLICT DO NOTHING",
    )
