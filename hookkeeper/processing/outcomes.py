"""What becomes of a step after an attempt: done, due again or dead."""

import random
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from hookkeeper import clock, logs
from hookkeeper.errors import PermanentError
from hookkeeper.processing.causes import cause_of
from hookkeeper.processing.ledger import Postings
from hookkeeper.settings import Settings
from hookkeeper.store import causes, events, steps
from hookkeeper.store.database import current_transaction, transaction
from hookkeeper.store.effects import EffectNote
from hookkeeper.store.events import Locked
from hookkeeper.store.states import DEAD, DONE, PENDING, RETRYING
from hookkeeper.store.steps import Claim, NewAttempt, Result
from hookkeeper.text import clean

CRASHES_ALLOWED = 3
JITTER = 0.2


@dataclass(slots=True)
class Failure:
    error_class: str
    message: str
    traceback: str | None = None
    place: str = ""
    permanent: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        report = traceback.TracebackException.from_exception(error)
        trace = clean("".join(report.format())[-20_000:], 20_000)
        permanent = isinstance(error, PermanentError)
        return cls(type(error).__name__, str(report), trace, logs.blame(error)["place"], permanent)


@dataclass(slots=True)
class Outcome:
    claim: Claim
    started_at: float = 0
    duration: float | None = None
    verdict: Literal["succeeded", "skipped", "failed", "interrupted"] | None = None
    """None if the step did not get to run, or has to wait: it goes back as it was."""
    failure: Failure | None = None
    crashed: bool = False
    """Whether it cost a worker its life."""
    uses_retry: bool = True
    wait: float = 0
    """The least time before the next attempt."""
    status: int | None = None
    reply: str | None = None
    effects: list[EffectNote] = field(default_factory=list)

    def fail(self, failure: Failure) -> None:
        self.verdict, self.failure = "failed", failure


def settle(
    outcomes: Sequence[Outcome], settings: Settings, postings: Postings | None = None
) -> None:
    """Commit outcomes. Those whose claim has lapsed change nothing, but their postings stand."""
    with transaction():
        locked = events.lock(outcome.claim.event_pk for outcome in outcomes)
        conflicts = postings.write() if postings else {}
        for outcome in outcomes:
            if conflict := conflicts.get(outcome.claim.event_pk):
                outcome.fail(Failure.of(conflict))
        now = clock.now()
        results = [_result(o, locked[o.claim.event_pk], settings, now) for o in outcomes]
        owned = steps.finish(results)
        outcomes = [outcome for outcome in outcomes if outcome.claim[:2] in owned]
        steps.note_attempts([_attempt(o, o.verdict) for o in outcomes if o.verdict])
        _note_failures(outcomes, locked)
        events.follow_steps({event_pk: locked[event_pk] for event_pk, _name in owned})


def _result(outcome: Outcome, event: Locked, settings: Settings, now: float) -> Result:
    claim, failure = outcome.claim, outcome.failure
    if outcome.verdict in ("succeeded", "skipped"):
        return Result(*claim[:3], DONE, None, claim.failures, 0, "")
    crashes = claim.crashes + 1 if outcome.crashed else 0 if failure else claim.crashes
    if failure is None or (outcome.verdict == "interrupted" and crashes <= CRASHES_ALLOWED):
        due_at = now + outcome.wait if outcome.wait else min(now, event.received_at)
        state = RETRYING if claim.cause else PENDING
        return Result(*claim[:3], state, due_at, claim.failures, crashes, claim.cause)
    cause = cause_of(claim.name, failure.error_class, failure.message).id
    failures = claim.failures + outcome.uses_retry
    if failure.permanent or failures > len(settings.retry_delays) or crashes > CRASHES_ALLOWED:
        return Result(*claim[:3], DEAD, None, failures, crashes, cause)
    delay = settings.retry_delays[claim.failures] if outcome.uses_retry else 0
    delay = max(outcome.wait, delay * random.uniform(1 - JITTER, 1 + JITTER))
    return Result(*claim[:3], RETRYING, now + delay, failures, crashes, cause)


def _attempt(outcome: Outcome, verdict: str) -> NewAttempt:
    failure = outcome.failure
    return NewAttempt(
        *outcome.claim[:3],
        outcome.started_at,
        outcome.duration,
        verdict,
        clean(failure.error_class) if failure else None,
        clean(failure.message, 4000) if failure else None,
        failure.traceback if failure else None,
        outcome.status,
        outcome.reply,
        msgspec.json.encode(outcome.effects).decode() if outcome.effects else None,
    )


def _note_failures(outcomes: Sequence[Outcome], locked: dict[int, Locked]) -> None:
    noted, lines = [], []
    for outcome in outcomes:
        claim, failure, event = outcome.claim, outcome.failure, locked[outcome.claim.event_pk]
        if failure is None:
            continue
        about = {"source": event.source, "event_id": event.event_id, "step": claim.name}
        lines.append(about | {"error": failure.error_class, "place": failure.place})
        if outcome.verdict == "failed" or claim.crashes >= CRASHES_ALLOWED:
            cause = cause_of(claim.name, failure.error_class, failure.message)
            noted.append((cause, event.source, event.id))
    causes.note(noted)
    if lines:
        current_transaction().after_commit.append(lambda: logs.lines("attempt failed", lines))
