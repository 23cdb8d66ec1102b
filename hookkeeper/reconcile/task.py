"""One attempt at a run: plans it or resumes it, works through its parts, and gives its status."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from sqlalchemy.exc import OperationalError

from hookkeeper import clock, logs
from hookkeeper.errors import UserError
from hookkeeper.processing.registry import Registry
from hookkeeper.providers.apis.client import Patience
from hookkeeper.providers.apis.contract import Api
from hookkeeper.providers.apis.errors import ApiError, Disconnected, Unavailable, stops_the_run
from hookkeeper.reconcile import (
    accounts,
    backfill,
    events,
    nightly,
    objects,
    repairs,
    resolving,
    tables,
)
from hookkeeper.reconcile.application import TableError
from hookkeeper.reconcile.motion import Motion
from hookkeeper.reconcile.plan import Plan
from hookkeeper.reconcile.requests import NIGHTLY, RESUMABLE_SECONDS, must_wait
from hookkeeper.reconcile.scope import Scope
from hookkeeper.reconcile.scratch import Scratch
from hookkeeper.reconcile.work import Stage, Work, api_of, pause
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import runs
from hookkeeper.store.database import transaction
from hookkeeper.store.runs import COMPLETE, FAILED, PARTIAL
from hookkeeper.store.tables.reconciliation import Part, Run
from hookkeeper.store.tasks import RunningTask, TaskStopped
from hookkeeper.text import clean, digest

_STAGES: dict[int, Callable[[Work, Part], None]] = {
    Stage.EVENTS: events.compare,
    Stage.BACKFILL: backfill.backfill,
    Stage.OBJECTS: objects.compare,
    Stage.OLDER: objects.compare_older,
    Stage.SWEEP: objects.sweep,
    Stage.REPAIR: repairs.confirm,
    Stage.TABLE: tables.compare,
}
_DECISIVE = {"api_key", "api_base", "api", "accounts", "environment", "reconcile"}
_PACE = {"requests_per_second", "timeout_seconds"}


class _Fault(Exception):
    """A fault of the program or of a handler module, which no retry will get past."""


def patience(sleep: Callable[[float], None]) -> Patience:
    return Patience(attempts=5, throttled_attempts=7, longest_wait=120, sleep=sleep)


def run(task: RunningTask) -> None:
    run = _run_of(task)
    if must_wait(run):
        task.hand_back(60)
        return
    source = current_settings().sources.get(run.source)
    erased, stop = None, None
    while erased != (latest := runs.times_erased()):  # Once more if slips went during an attempt.
        erased, stop = latest, _attempt(task, source)
    run = _run_of(task)  # A rollback may have detached it.
    resolving.close_finished_events(run.source)
    _conclude(task, run, stop)
    if run.actor == NIGHTLY and source:
        nightly.summarize(current_settings(), source, run)


def _attempt(task: RunningTask, source: Source | None) -> Exception | None:
    """Return what stopped it."""
    try:
        if source is None:
            raise UserError("The source is no longer configured.")
        with api_of(source) as api, closing(Scratch()) as scratch:
            api.client.patience = patience(partial(pause, task))
            return _work_through(_prepare(task, _run_of(task), source, api, scratch))
    except (ApiError, UserError) as error:
        return error
    except (TaskStopped, OperationalError):
        raise  # The task is handed back, and goes on from its checkpoint.
    except Exception as error:
        blame = logs.blame(error)
        logs.log.error("reconciliation failed", run=task.arguments["run"], **blame)
        return _Fault("{error} at {place}.".format(**blame))


def _run_of(task: RunningTask) -> Run:
    run = runs.get(task.arguments["run"])
    assert run
    return run


def _prepare(task: RunningTask, run: Run, source: Source, api: Api, scratch: Scratch) -> Work:
    registry, premises = Registry.load(current_settings()), _premises(source)
    if is_new := run.until is None or Scope.of(run).premises != premises:
        _start_over(task, run)
    plan = Plan(source, api, registry, run.asked_since, run.asked_until)
    plan.scope.premises = premises
    if is_new:
        plan.look_before_leaping()
    with transaction():
        task.save({})
        run.status, run.problem = PARTIAL, None
        plan.apply(run) if is_new else plan.extend(run)
    scope = Scope.of(run)
    motion = Motion(source, api, scope, plan.now, partial(pause, task))
    work = Work(
        *(run.id, task, source, api, registry, scope, motion, scratch),
        since=run.objects_since or 0,
        until=run.until or 0,
        accounts=list(plan.accounts),
        is_routine=run.asked_since is None and run.asked_until is None,
    )
    work.restore()
    return work


def _premises(source: Source) -> str:
    """Another key may list another account, and an erasure deletes the slips that name someone."""
    settings = source.model_dump_json(include=_DECISIVE, exclude={"api": _PACE})
    return digest(settings, str(runs.times_erased())).hex()[:8]  # Too short to give a key away.


def _start_over(task: RunningTask, run: Run) -> None:
    with transaction():
        task.save({})
        runs.clear(run)
        accounts.try_again(run)
    _remove_slips(run.id)


def _work_through(work: Work) -> ApiError | None:
    """Return a failure that is worth coming back for."""
    passing = None
    while part := runs.next_part(work.run_id):
        try:
            _run_part(work, part)
        except (ApiError, TableError) as error:
            if isinstance(error, ApiError) and stops_the_run(error):
                raise
            if isinstance(error, Unavailable):
                # Without all the events, a repair would wrongly say that none brought the change.
                if part.stage <= Stage.BACKFILL:
                    raise
                passing = error
            with work.saving():
                if isinstance(error, Disconnected) and part.account:
                    accounts.give_up(work.run_id, part.account)
                part.done, part.problem = True, clean(str(error), 1000)
    resolving.close_what_is_gone(work)
    return passing


def _run_part(work: Work, part: Part) -> None:
    resumed_from = part.cursor
    try:
        _STAGES[part.stage](work, part)
    except ApiError as error:
        if resumed_from is None or part.cursor != resumed_from or error.status not in (400, 404):
            raise
        # The cursor has expired, or its object is gone. What was seen is not counted twice.
        with work.saving():
            part.cursor = None
        _STAGES[part.stage](work, part)


def _conclude(task: RunningTask, run: Run, stop: Exception | None) -> None:
    now = clock.now()
    age = now - run.started_at
    comes_back = isinstance(stop, ApiError) and age < RESUMABLE_SECONDS
    resolving.carry_open(run)
    with transaction():
        task.save({})
        parts = runs.parts(run.id)
        unfinished = {part.stage for part in parts if part.problem or not part.done}
        saw_something = any(part.listed or part.cursor or part.done for part in parts)
        if isinstance(stop, _Fault) or (stop and not saw_something):
            run.status = FAILED
        else:
            run.status = PARTIAL if stop or unfinished or run.gaps else COMPLETE
        run.problem = clean(str(stop), 1000) if stop else None
        run.finished_at = None if comes_back else now
        compared = any(part.stage == Stage.BACKFILL for part in parts)
        if compared and run.asked_since is None and run.origin:
            events_are_whole = not unfinished & {Stage.EVENTS, Stage.BACKFILL}
            run.covered_until = run.until if events_are_whole else run.covered_until
        if comes_back:
            asked = stop.wait if isinstance(stop, Unavailable) else None
            task.hand_back(min(max(age, asked or 0, 60), 3600))
    logs.log.info("reconciled", source=run.source, run=run.id, status=run.status, found=run.found)
    if not comes_back:
        _remove_slips(run.id)


def _remove_slips(run_id: int) -> None:
    more = True
    while more:
        with transaction():
            more = runs.remove_spent_slips(run_id)
