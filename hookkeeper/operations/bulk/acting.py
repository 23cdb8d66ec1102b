"""Works through a frozen set, oldest first, behind live traffic.

A batch goes only when the workers have finished the one before, and is sized to take them about
`BATCH_SECONDS`. So a live event waits behind one short batch at most.
"""

from typing import cast

from hookkeeper import clock
from hookkeeper.operations import superseded
from hookkeeper.operations.events import Action, act
from hookkeeper.store import bulk, event_lists, lanes
from hookkeeper.store.database import transaction
from hookkeeper.store.interventions import Refusals
from hookkeeper.store.tasks import RunningTask

EVENTS_PER_SECOND = 1000
SMALLEST_BATCH, LARGEST_BATCH = 8, 256
BATCH_SECONDS = 1
_PAUSE_SECONDS = 0.02
_PAUSES_PER_TURN = 10
_GONE = "It is no longer stored."
_SUPERSEDED = "A newer event has superseded it since the preview."


def run(task: RunningTask) -> None:
    """Take one turn, so that several runs share the worker."""
    for _ in range(_PAUSES_PER_TURN):
        if not _is_busy(task.checkpoint.get("batch", [])):
            if not _act_on_next(task):
                return
            task.stopping.wait(len(task.checkpoint["batch"]) / EVENTS_PER_SECOND)
            break
        task.stopping.wait(_PAUSE_SECONDS)
    task.hand_back()


def _is_busy(event_pks: list[int]) -> bool:
    """A step that is paused, or whose circuit is open, may wait for days and is not waited for."""
    busy, states = bulk.busy_lanes(event_pks, clock.now()), lanes.states()
    return any(
        name == lanes.INBOX or not (states[name].paused or states[name].open_until) for name in busy
    )


def _act_on_next(task: RunningTask) -> bool:
    """Return False when there is nothing left."""
    size, now = SMALLEST_BATCH, clock.now()
    if last := task.checkpoint:
        quick = now - last["at"] < BATCH_SECONDS
        size = (
            min(last["size"] * 2, LARGEST_BATCH)
            if quick
            else max(last["size"] // 2, SMALLEST_BATCH)
        )
    overtaken = _superseded_by_now(task.arguments["run"], last.get("after", 0), size)
    with transaction():
        run = bulk.find(task.arguments["run"], lock=True)
        if run is None or run.state != bulk.RUNNING:
            return False
        if not (items := bulk.oldest(run.id, last.get("after", 0), size)):
            run.state, run.finished_at = bulk.FINISHED, now
            return False
        states = {i.event_pk: i.state for i in items if not (i.superseded and run.skip_superseded)}
        refusals: Refusals = {pk: _SUPERSEDED if pk in overtaken else _GONE for pk in states}
        refusals |= act(
            cast(Action, run.action),
            [pk for pk in states if pk not in overtaken],
            run.actor,
            run.reason,
            again=run.again,
            only_in=states,
            audit_mark=run.audit_mark,
        )
        acted = [pk for pk, refusal in refusals.items() if refusal is None]
        bulk.note_outcomes(run.id, refusals)
        run.acted += len(acted)
        run.skipped += len(refusals) - len(acted)
        task.save({"after": items[-1].event_pk, "batch": acted, "size": size, "at": now})
    return True


def _superseded_by_now(run_id: int, after: int, size: int) -> set[int]:
    """A refund can arrive after the preview. This reads payloads, so hold no lock."""
    run = bulk.find(run_id)
    if not (run and run.action == "replay" and run.skip_superseded):
        return set()
    pks = [item.event_pk for item in bulk.oldest(run_id, after, size) if not item.superseded]
    return superseded.among(list(event_lists.rows(pks).values()))
