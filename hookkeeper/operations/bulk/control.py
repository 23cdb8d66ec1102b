"""Starts, cancels and forgets bulk runs."""

from hookkeeper import clock
from hookkeeper.errors import Conflict, UserError
from hookkeeper.operations.events import checked_reason
from hookkeeper.settings import Settings
from hookkeeper.store import audit, bulk, causes, tasks
from hookkeeper.store.database import transaction
from hookkeeper.store.tables.desk import BulkRun

DAY = 86400
PREVIEW_SECONDS = DAY
KEPT_SECONDS = 30 * DAY
_TIDY_BATCH = 2000


def start(
    run_id: int, actor: str, reason: str | None = None, *, skip_superseded: bool = False
) -> BulkRun:
    """Starting a run that has been started does nothing, so a double click acts once."""
    with transaction():
        run = _locked(run_id)
        if run.started_at is not None:
            return run
        if run.state == bulk.COUNTING:
            raise Conflict("It is still counting. Start it when the count is shown.")
        if run.state != bulk.READY or run.created_at < clock.now() - PREVIEW_SECONDS:
            raise Conflict("This preview was cancelled or is over a day old. Choose events again.")
        run.reason = checked_reason(run.action, reason) or None
        run.state, run.started_at = bulk.RUNNING, clock.now()
        run.actor, run.skip_superseded = actor, skip_superseded
        run.task_id = tasks.submit("bulk", {"run": run.id})
        detail = f"{run.scope}: {run.chosen:,}. {run.reason or ''}".strip()
        audit.record(actor, f"bulk-{run.action}", f"bulk:{run.id}", detail)
    return run


def cancel(run_id: int, actor: str) -> BulkRun:
    """What has been done stays done. A run that has ended is left as it is."""
    with transaction():
        run = _locked(run_id)
        if run.finished_at is None:
            if run.task_id:
                tasks.cancel(run.task_id)
            run.state, run.finished_at, run.selection = bulk.CANCELLED, clock.now(), {}
            if run.started_at is not None:
                audit.record(actor, "bulk-cancel", f"bulk:{run.id}", f"After {run.acted:,}.")
    return run


def tidy(_settings: Settings, now: float) -> None:
    """The chore that drops the sets of old runs and previews, and old times of failure."""
    for run in bulk.outdated(now - PREVIEW_SECONDS, now - KEPT_SECONDS):
        cancel(run.id, "scheduler")
        while not run.tidied:
            with transaction():
                run.tidied = not bulk.drop_items(run.id, _TIDY_BATCH)
    with transaction():
        causes.forget_failures(now - KEPT_SECONDS - DAY, 10 * _TIDY_BATCH)


def _locked(run_id: int) -> BulkRun:
    if (run := bulk.find(run_id, lock=True)) is None:
        raise UserError(f"There is no bulk action {run_id}.")
    return run
