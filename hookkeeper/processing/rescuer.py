"""Frees the steps of workers that died, and closes steps that nothing can run."""

from collections.abc import Iterable

from hookkeeper.processing.outcomes import Failure, Outcome
from hookkeeper.processing.settling import settle
from hookkeeper.settings import Settings
from hookkeeper.store import events, lanes, processes, steps
from hookkeeper.store.database import transaction

_LOST = Failure(
    "WorkerLost", "The worker died or hung during this attempt, or lost the database.", None
)
_REMOVED = Failure(
    "StepRemoved",
    "This step's handler or destination was removed or renamed. "
    "Bring it back under the same name and replay, or discard the event.",
    permanent=True,
)


def rescue(settings: Settings, now: float) -> None:
    if not (suspects := {claim.event_pk for claim in steps.expired(now)}):
        return
    with transaction():
        events.lock(suspects)  # A renewal takes the same locks, so the second look is final.
        lost = [claim for claim in steps.expired(now) if claim.event_pk in suspects]
        started = now - settings.lease_seconds
        outcomes = [
            Outcome(claim, started, None, "interrupted", _LOST, crashed=True, uses_retry=False)
            for claim in lost
        ]
        settle(outcomes, settings)


def close_orphans(known: Iterable[str], settings: Settings, now: float) -> None:
    """During a deployment, a step is safe as long as any live process knows its name."""
    if not (unknown := lanes.due(now) - {lanes.INBOX, *known}):
        return
    for name in unknown - {step for process in processes.alive(now) for step in process.steps}:
        with transaction():
            lanes.take_turn()
            waiting = [step.event_pk for step in steps.due(name, now, 500)]
            with events.Changing() as changing:
                claims = steps.claim(changing, name, waiting, "rescuer", now)
            settle([Outcome(claim, now, None, "failed", _REMOVED) for claim in claims], settings)
