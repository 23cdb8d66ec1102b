"""Runs a batch of one handler's steps."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hookkeeper import clock, logs
from hookkeeper.processing.context import Context, KeyTaken, Workplace
from hookkeeper.processing.event import Event
from hookkeeper.processing.ledger import Postings
from hookkeeper.processing.outcomes import Failure, Outcome
from hookkeeper.processing.registry import Handler
from hookkeeper.store.events import Stored

BATCH_SECONDS = 0.1
"""A batch is cut short after this long, so that a crash repeats little."""
KEY_WAIT_SECONDS = 1


@dataclass
class Batch:
    handler: Handler
    claimed_at: float
    """Monotonic, and no later than the start of the leases."""
    timeout: float
    outcomes: list[Outcome]
    events: dict[int, Stored]
    postings: Postings = field(default_factory=Postings)
    running: tuple[Outcome, float] | None = None
    """The attempt under way, and the monotonic time at which it began."""

    def run(self, place: Workplace, stopping: Callable[[], bool]) -> int:
        """Fill in the outcomes, and return how many steps ran."""
        begun = started = time.monotonic()
        count = 0
        for outcome in self.outcomes:
            count += 1
            outcome.started_at = clock.now()
            self.running = (outcome, started)
            self._attempt(place, outcome)
            self.running = None
            ended = time.monotonic()
            outcome.duration, started = ended - started, ended
            if ended - begun > BATCH_SECONDS or stopping():
                break
        return count

    def _attempt(self, place: Workplace, outcome: Outcome) -> None:
        stored = self.events[outcome.claim.event_pk]
        about = {"source": stored.source, "event_id": stored.event_id, "step": self.handler.name}
        token = logs.subject.set(about)
        try:
            event = Event(stored, place.registry.settings)
            ctx = Context(place, event, outcome, self.postings, self.timeout)
            if self.handler.skip_stale and ctx.is_stale:
                outcome.verdict = "skipped"
            else:
                self.handler.function(event, ctx)
                outcome.verdict = "succeeded"
        except KeyTaken:
            outcome.wait = KEY_WAIT_SECONDS
        except (Exception, SystemExit) as error:
            outcome.fail(Failure.of(error))
        finally:
            logs.subject.reset(token)
