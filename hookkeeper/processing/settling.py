"""What becomes of a step after an attempt: done, due again or dead."""

import logging
import random
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from hookkeeper import clock, logs
from hookkeeper.processing.causes import cause_of
from hookkeeper.processing.ledger import Postings
from hookkeeper.processing.outcomes import Failure, Outcome
from hookkeeper.settings import Settings
from hookkeeper.store import causes, counters, lanes, ledger, steps
from hookkeeper.store.causes import Cause
from hookkeeper.store.database import current_transaction, transaction
from hookkeeper.store.events import Changing, Locked
from hookkeeper.store.states import DEAD, DONE, PENDING, RETRYING
from hookkeeper.store.steps import NewAttempt, Result
from hookkeeper.text import clean

CRASHES_ALLOWED = 3
JITTER = 0.2
_HEAD_START_SECONDS = 10
"""Over steps that are being created elsewhere, and cannot be seen yet."""


def settle(
    outcomes: Sequence[Outcome], settings: Settings, postings: Postings | None = None
) -> None:
    """Commit outcomes. Those whose claim has lapsed change nothing, but their postings stand."""
    if postings:
        ledger.read_ahead(entry for entry, _note in postings.waiting)
    with transaction(pipelined=True), Changing() as changing:
        finish(outcomes, changing, settings, postings)


def finish(
    outcomes: Sequence[Outcome],
    changing: Changing,
    settings: Settings,
    postings: Postings | None = None,
) -> None:
    """`settle`, as part of a larger transaction."""
    changing.lock(outcome.claim.event_pk for outcome in outcomes)
    locked = changing.locked
    conflicts = postings.write() if postings else {}
    now, results, blamed = clock.now(), [], {}
    waiting_since = lanes.waiting() if any(o.verdict != "succeeded" for o in outcomes) else {}
    for outcome in outcomes:
        claim = outcome.claim
        if conflict := conflicts.get(claim.event_pk):
            outcome.fail(Failure.of(conflict))
        if cause := _cause(outcome):
            blamed[claim[:2]] = (cause, locked[claim.event_pk].source, claim.event_pk)
            results.append(_after_failure(outcome, cause, settings, now))
        else:
            front = min(waiting_since.get(claim.name, now), now - _HEAD_START_SECONDS)
            results.append(_without_blame(outcome, locked[claim.event_pk], now, front))
    owned = steps.finish(results)
    causes.note(failure for step, failure in blamed.items() if step in owned)
    _keep_attempts([o for o in outcomes if o.verdict and o.claim[:2] in owned], locked)
    changing.changed.update(event_pk for event_pk, _name in owned)


def _cause(outcome: Outcome) -> Cause | None:
    """A lost worker is blamed on a step only after that step has lost several on its own."""
    claim, failure = outcome.claim, outcome.failure
    if failure is None or (outcome.verdict == "interrupted" and claim.crashes < CRASHES_ALLOWED):
        return None
    return cause_of(claim.name, failure.error_class, failure.message, failure.personal)


def _without_blame(outcome: Outcome, event: Locked, now: float, front: float) -> Result:
    """A step that did not run goes to its lane's `front`. Any earlier would look like a backlog."""
    claim = outcome.claim
    if outcome.verdict in ("succeeded", "skipped"):
        return Result(*claim[:3], DONE, None, claim.failures, 0, "")
    due_at = now + outcome.wait if outcome.wait else min(now, max(front, event.received_at))
    state, crashes = RETRYING if claim.cause else PENDING, claim.crashes + outcome.crashed
    return Result(*claim[:3], state, due_at, claim.failures, crashes, claim.cause)


def _after_failure(outcome: Outcome, cause: Cause, settings: Settings, now: float) -> Result:
    claim = outcome.claim
    failures = claim.failures + outcome.uses_retry
    crashes = claim.crashes + 1 if outcome.crashed else 0
    # A handler may have given up only because it met an outage of ours.
    permanent = outcome.uses_retry and outcome.failure and outcome.failure.permanent
    if permanent or failures > len(settings.retry_delays) or crashes > CRASHES_ALLOWED:
        return Result(*claim[:3], DEAD, None, failures, crashes, cause.id)
    delay = settings.retry_delays[claim.failures] if outcome.uses_retry else 0
    delay = max(outcome.wait, delay * random.uniform(1 - JITTER, 1 + JITTER))
    return Result(*claim[:3], RETRYING, now + delay, failures, crashes, cause.id)


def _keep_attempts(outcomes: Sequence[Outcome], locked: dict[int, Locked]) -> None:
    steps.note_attempts([_attempt(outcome) for outcome in outcomes])
    counts = counters.changes()
    for outcome in outcomes:
        if outcome.duration is not None:
            source = locked[outcome.claim.event_pk].source
            counts.timings["attempt", source].append(outcome.duration)

    def log() -> None:
        logs.lines("effect", _effect_lines(outcomes, locked), logging.DEBUG)
        logs.lines("attempt failed", _failure_lines(outcomes, locked), logging.WARNING)

    current_transaction().after_commit.append(log)


def _attempt(outcome: Outcome) -> NewAttempt:
    failure = outcome.failure
    return NewAttempt(
        *outcome.claim[:3],
        outcome.started_at,
        outcome.duration,
        outcome.verdict or "",
        clean(failure.error_class) if failure else None,
        clean(failure.message, 4000) if failure else None,
        failure.traceback if failure else None,
        clean(failure.place, 1000) if failure else None,
        outcome.status,
        outcome.reply,
        msgspec.json.encode(outcome.effects).decode() if outcome.effects else None,
    )


def _effect_lines(
    outcomes: Sequence[Outcome], locked: dict[int, Locked]
) -> Iterator[dict[str, Any]]:
    """A reference can be an email address, so it is left out."""
    for outcome in outcomes:
        for note in outcome.effects:
            effect = {"kind": note.kind, "action": note.action, "skipped": note.skipped}
            yield _about(outcome, locked) | effect


def _failure_lines(
    outcomes: Sequence[Outcome], locked: dict[int, Locked]
) -> Iterator[dict[str, Any]]:
    for outcome in outcomes:
        if failure := outcome.failure:
            yield _about(outcome, locked) | {"error": failure.error_class, "place": failure.place}


def _about(outcome: Outcome, locked: dict[int, Locked]) -> dict[str, Any]:
    event = locked[outcome.claim.event_pk]
    return {"source": event.source, "event_id": event.event_id, "step": outcome.claim.name}
