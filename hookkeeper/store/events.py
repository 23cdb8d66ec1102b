"""Loads events for the workers, and keeps each event's state in line with its steps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple, Self

from hookkeeper import clock, logs
from hookkeeper.store import causes, counters, sql
from hookkeeper.store.database import current_transaction, row_lock
from hookkeeper.store.states import (
    DEAD,
    DONE,
    FETCH_PREFIX,
    PENDING,
    PROCESSING,
    RECORDED,
    RETRYING,
    UNFINISHED,
)

BATCH_BYTES = 8 * 1024 * 1024
_PRECEDENCE = (PROCESSING, DEAD, RETRYING, PENDING, DONE)
_FAILED = (DEAD, RETRYING)


class Stored(NamedTuple):
    """An event with its payload, which is None once erased."""

    id: int
    source: str
    event_id: str
    type: str
    received_at: float
    created_at: float | None
    backfilled: bool
    object_type: str | None
    object_id: str | None
    headers: str | None
    body: bytes | None


class Locked(NamedTuple):
    id: int
    source: str
    event_id: str
    type: str
    state: str
    cause: str
    reason: str | None
    discarded_from: str | None
    received_at: float
    size: int


class Move(NamedTuple):
    id: int
    state: str
    cause: str
    reason: str | None
    discarded_from: str | None = None


class _TimedMove(NamedTuple):
    id: int
    state: str
    cause: str
    reason: str | None
    discarded_from: str | None
    at: float


def load(event_pks: Iterable[int]) -> dict[int, Stored]:
    """Return them in the order of arrival."""
    rows = sql.over(
        sql.ids(event_pks),
        f"""SELECT {", ".join(Stored._fields)} FROM events LEFT JOIN payloads ON event_pk = id
        WHERE id IN (SELECT id FROM given)""",
    )
    return {row[0]: Stored(*row) for row in sorted(rows, key=itemgetter(0))}


def fitting_in_memory(sizes: Sequence[int]) -> int:
    """Return how many of the first events make up one batch of bodies: at least one."""
    return max(1, bisect_right(list(accumulate(sizes)), BATCH_BYTES))


def lock(event_pks: Iterable[int]) -> dict[int, Locked]:
    """Whoever changes steps locks their events first, so that all take locks in one order."""
    rows = sql.over(
        sql.ids(event_pks),
        f"""SELECT {", ".join(Locked._fields)} FROM events WHERE id IN (SELECT id FROM given)
        ORDER BY id {row_lock("FOR NO KEY UPDATE")}""",
    )
    return {row[0]: Locked(*row) for row in rows}


def lock_up_to_date(event_pks: Iterable[int]) -> dict[int, Locked]:
    """Like `lock`, for callers that must know whether an event is `processing`.

    A batch of new events that ends within a moment is not shown as such, which saves each a write.
    """
    locked = lock(event_pks)
    running = sql.run("SELECT event_pk FROM steps WHERE lease_until IS NOT NULL")
    behind = {pk: locked[pk] for (pk,) in running if pk in locked and locked[pk].state == PENDING}
    follow_steps(behind)
    return locked | lock(behind)


@dataclass
class Changing:
    """Events whose steps a transaction changes. They get their state once, as the block ends."""

    locked: dict[int, Locked] = field(default_factory=dict)
    changed: set[int] = field(default_factory=set)

    def lock(self, event_pks: Iterable[int]) -> None:
        self.locked |= lock(set(event_pks) - self.locked.keys())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            follow_steps({pk: self.locked[pk] for pk in self.changed})


def follow_steps(events: dict[int, Locked]) -> None:
    states: defaultdict[int, set[str]] = defaultdict(set)
    failures: defaultdict[int, set[str]] = defaultdict(set)
    for pk, name, state, cause in sql.over(
        sql.ids(events),
        f"""SELECT event_pk, name, state, cause FROM steps WHERE event_pk {sql.among_given()}
        UNION ALL
        SELECT event_pk, '', 'pending', '' FROM inbox WHERE event_pk {sql.among_given()}""",
    ):
        if not (state == DONE and name.startswith(FETCH_PREFIX)):
            states[pk].add(state)
        if state in _FAILED:
            failures[pk].add(cause)
    moves, shown = [], causes.most_pressing(failures)
    for pk in events:
        state = min(states[pk], key=_PRECEDENCE.index, default=RECORDED)
        moves.append(Move(pk, state, shown[pk] if state in _FAILED else "", None))
    move(events, moves)


def move(events: dict[int, Locked], moves: Iterable[Move]) -> None:
    """The one place where an event's state changes. The events must be locked."""
    now, counts = clock.now(), counters.changes()
    rows, finished = [], []
    for change in moves:
        event = events[change.id]
        if change[1:] == event[4:8]:
            continue
        rows.append((*change, now))
        counts.events[event.state, event.source, event.type, event.cause] -= 1
        counts.events[change.state, event.source, event.type, change.cause] += 1
        if event.state in UNFINISHED and change.state not in UNFINISHED:
            counts.timings["delay", event.source].append(max(0, now - event.received_at))
            counts.tallies["finished", event.source] += 1
            finished.append(
                {"source": event.source, "event_id": event.event_id, "state": change.state}
            )
    sql.over(
        rows,
        """UPDATE events SET state = given.state, cause = given.cause, reason = given.reason,
            discarded_from = given.discarded_from, changed_at = given.at
        FROM given WHERE events.id = given.id""",
        _TimedMove,
    )
    if finished:
        current_transaction().after_commit.append(lambda: logs.lines("finished", finished))
