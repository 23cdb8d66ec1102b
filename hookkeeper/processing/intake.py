"""Takes events up from the inbox: indexes them, updates their records and creates their steps.

Doing it twice changes nothing, so replay and release simply put an event back in the inbox.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from sqlalchemy.exc import DataError, IntegrityError, OperationalError

from hookkeeper import clock, logs
from hookkeeper.processing import records
from hookkeeper.processing.causes import cause_of
from hookkeeper.processing.event import Event
from hookkeeper.processing.fetching import Fetcher, is_unsure
from hookkeeper.processing.preparing import Prepared, describe, prepare
from hookkeeper.processing.registry import Registry
from hookkeeper.store import backlog, causes, doorbell, events, lanes, steps, terms
from hookkeeper.store.database import if_free, transaction
from hookkeeper.store.events import Changing, Locked, Move
from hookkeeper.store.records import read_ahead
from hookkeeper.store.states import (
    DEAD,
    DISCARDED,
    HELD,
    MANUAL,
    PENDING,
    UNUSABLE,
)
from hookkeeper.store.steps import Claim, NewStep

BATCH = 256
_FLOOD = 8
_GATHER_SECONDS = 0.1


Starter = Callable[[Sequence[NewStep]], list[Claim]]
"""Creates, already claimed, those of the new steps that the caller will run at once."""


@dataclass
class Taken:
    claims: list[Claim] = field(default_factory=list)
    events: dict[int, Event] = field(default_factory=dict)
    """Already parsed, for a handler to use."""


class Intake:
    def __init__(self, registry: Registry, fetcher: Fetcher) -> None:
        self._registry, self._fetcher = registry, fetcher
        self._suspects = 0
        """After a batch has failed, this many events are taken one by one to find the cause."""

    def take_up(self, start: Starter) -> Taken | None:
        """Return None if there was nothing to take. `start` is called with the lanes' turn."""
        event_pks: dict[int, bool] = {}
        try:
            with if_free("inbox") as mine:
                if (mine or backlog.has_enough_to_share(BATCH)) and (event_pks := self._gather()):
                    taken = self._take(event_pks, start)
                    self._suspects = max(0, self._suspects - 1)
                    return taken
                return None
        except Exception as error:
            if not (event_pks and _can_be_an_events_fault(error)):
                raise
            self._suspects = len(event_pks)
            if len(event_pks) == 1:
                with transaction(), Changing() as changing:
                    changing.lock(event_pks)
                    backlog.remove(event_pks)
                    _bury(changing, dict.fromkeys(event_pks, describe(error)))
            return Taken()

    def _gather(self) -> dict[int, bool]:
        """In a flood, wait for a fuller batch: small ones cost several times as much per event."""
        if self._suspects:
            return backlog.oldest(1)
        event_pks, deadline = backlog.oldest(BATCH), time.monotonic() + _GATHER_SECONDS
        arrived = len(event_pks)
        while arrived >= _FLOOD and len(event_pks) < BATCH and time.monotonic() < deadline:
            time.sleep(_GATHER_SECONDS / 4)
            before, event_pks = len(event_pks), backlog.oldest(BATCH)
            arrived = len(event_pks) - before
        return event_pks

    def _take(self, event_pks: dict[int, bool], start: Starter) -> Taken:
        registry = self._registry
        batch = [prepare(e, registry, self._fetcher) for e in events.load(event_pks).values()]
        term_rows = [row for item in batch for row in terms.rows_for(item.stored.id, item.terms)]
        term_rows.sort(key=itemgetter(1))  # Inserting by term takes half as long.
        read_ahead(item.state for item in batch if item.state)
        with transaction(), Changing() as changing:
            terms.index(term_rows, again=not all(event_pks.values()))
            backlog.wait_for_those_before(min(event_pks))
            lanes.take_turn()
            changing.lock(event_pks)
            backlog.remove(event_pks)
            batch = [item for item in batch if _is_trusted(changing.locked[item.stored.id])]
            claims = _create(_apply(batch, changing, registry), changing, start)
            _bury(changing, {item.stored.id: item.problem for item in batch if item.problem})
        return Taken(claims, {item.stored.id: item.event for item in batch if item.event})


def _is_trusted(event: Locked) -> bool:
    return HELD not in (event.state, event.discarded_from)


def _apply(batch: list[Prepared], changing: Changing, registry: Registry) -> list[NewStep]:
    unusable = {pk: event for pk, event in changing.locked.items() if event.cause == UNUSABLE}
    causes.note((causes.UNUSABLE_CONTENT, event.source, pk) for pk, event in unusable.items())
    batch = [item for item in batch if not (item.problem or item.stored.id in unusable)]
    merged = records.apply([item.state for item in batch if item.state], registry.orders)
    new_steps = []
    for item in batch:
        if (event := changing.locked[item.stored.id]).state == DISCARDED or event.cause == MANUAL:
            continue
        if item.fetch and item.event and (snapshot := item.event.snapshot):
            record = merged[item.state.key] if item.state else None
            if is_unsure(snapshot, record, event.received_at):
                item.steps.append(item.fetch)
        new_steps += item.steps
        changing.changed.add(event.id)
    return new_steps


def _create(new_steps: list[NewStep], changing: Changing, start: Starter) -> list[Claim]:
    claims = start(new_steps)
    started = {claim[:2] for claim in claims}
    if waiting := [step for step in new_steps if step[:2] not in started]:
        steps.create(waiting, clock.now())
        doorbell.ring_after_commit()
    # These are not shown as processing: see `events.lock_up_to_date`.
    changing.changed -= {pk for pk, _name in started if changing.locked[pk].state == PENDING}
    return claims


def _can_be_an_events_fault(error: Exception) -> bool:
    """Not so if the database is down or refuses a whole table, which would bury every event."""
    if isinstance(error, DataError | IntegrityError):
        return True
    return not (isinstance(error, OperationalError | OSError) or "code" in logs.blame(error))


def _bury(changing: Changing, problems: dict[int, str]) -> None:
    """Make dead letters of events that cannot be taken up, so that they do not block the inbox."""
    for pk, problem in problems.items():
        if changing.locked[pk].state == PENDING:
            cause, event = cause_of("", "", problem), changing.locked.pop(pk)
            causes.note([(cause, event.source, pk)])
            events.move({pk: event}, [Move(pk, DEAD, cause.id, problem)])
