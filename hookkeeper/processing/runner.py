"""Runs a batch of one handler's steps."""

import time
from asyncio import CancelledError
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from hookkeeper import clock, logs
from hookkeeper.masking import personal_values
from hookkeeper.processing import user_code
from hookkeeper.processing.context import Context, KeyTaken, Workplace
from hookkeeper.processing.event import Event, Record
from hookkeeper.processing.ledger import Postings
from hookkeeper.processing.outcomes import Failure, Outcome
from hookkeeper.processing.records import key_of
from hookkeeper.processing.registry import Handler
from hookkeeper.store import events, records
from hookkeeper.store.events import Stored

BATCH_SECONDS = 0.1
"""A batch is cut short after this long, so that a crash repeats little."""


@dataclass
class Batch:
    handler: Handler
    claimed_at: float
    """Monotonic, and no later than the start of the leases."""
    timeout: float
    outcomes: list[Outcome]
    parsed: dict[int, Event]
    """Events that are at hand already. The others are loaded."""
    postings: Postings = field(default_factory=Postings)
    is_cut_down: bool = False
    """Whether all but one slow step have been let go."""
    running: tuple[Outcome, float] | None = None
    """The attempt under way, and the monotonic time at which it began."""

    def run(self, place: Workplace, stopping: Callable[[], bool]) -> float:
        """Fill in the outcomes, and return the mean time of the steps that ran."""
        stored = events.load({o.claim.event_pk for o in self.outcomes} - self.parsed.keys())
        stored |= {pk: event.stored for pk, event in self.parsed.items()}
        begun = started = time.monotonic()
        count = 0
        for outcome in self.outcomes:
            count += 1
            outcome.started_at = clock.now()
            self.running = (outcome, started)
            self._attempt(place, outcome, stored[outcome.claim.event_pk])
            self.running = None
            ended = time.monotonic()
            outcome.duration, started = ended - started, ended
            if ended - begun > BATCH_SECONDS or stopping():
                break
        return (started - begun) / count

    def _attempt(self, place: Workplace, outcome: Outcome, stored: Stored) -> None:
        about = {"source": stored.source, "event_id": stored.event_id, "step": self.handler.name}
        settings = place.registry.settings
        token = logs.subject.set(about)
        try:
            event = self.parsed.get(stored.id) or Event(stored, settings)
            ctx = Context(place, event, outcome, self.postings, self.timeout)
            if self.handler.skip_stale and ctx.is_stale:
                outcome.verdict = "skipped"
            else:
                place.user_context.run(logs.subject.set, about)
                place.user_context.run(user_code.call, self.handler.function, event, ctx)
                outcome.verdict = None if outcome.wait else "succeeded"
        except KeyTaken:
            pass
        except (Exception, SystemExit, CancelledError, BaseExceptionGroup) as error:
            outcome.fail(failure := Failure.of(error))
            with suppress(Exception):  # The payload may be the very thing that cannot be read.
                failure.personal = _personal(Event(stored, settings), settings.dashboard.mask)
        finally:
            place.user_context.run(user_code.drop_broken_connections)
            logs.subject.reset(token)


def _personal(event: Event, mask: Sequence[str]) -> set[str]:
    """Return what an error may quote from the event or from its record."""
    keys = [key_of(event.source, event.snapshot)] if event.snapshot else []
    known = [event.payload, *(Record.of(state).data for state in records.read(keys).values())]
    return {value for data in known for value in personal_values(data, mask)}
