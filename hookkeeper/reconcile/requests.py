"""Starts, resumes and cancels runs. A source has one at work at a time."""

import math
from collections.abc import Iterable

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.reconcile.plan import origin_of
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import audit, runs, tasks
from hookkeeper.store.database import take_turns, transaction
from hookkeeper.store.runs import PARTIAL
from hookkeeper.store.tables.reconciliation import Run
from hookkeeper.times import parse_range

KIND = "reconcile"
NIGHTLY = "nightly"
RESUMABLE_SECONDS = 12 * 3600
"""After this, what a run saw before it stopped is too old to build on."""
_ROUTINE = None, None
"""The range of a run for which nobody chose one."""
_RECENT_RUNS = 50


class Busy(UserError):
    pass


def day_of(moment: float) -> str:
    return clock.as_datetime(moment).astimezone(current_settings().timezone).date().isoformat()


def is_running(run: Run) -> bool:
    """True from when it is asked for until it ends or stops, and for a lease after a kill."""
    return bool(running([run]))


def running(among: Iterable[Run]) -> set[int]:
    unfinished = {run.task_id: run for run in among if run.finished_at is None}
    return {
        unfinished[task.id].id
        for task in runs.tasks_of(unfinished.values())
        # A running task is due when its lease ends, and a waiting one when it may start.
        if task.due_at is not None and (task.state == tasks.RUNNING) == (task.due_at > clock.now())
    }


def must_wait(run: Run) -> bool:
    """A stalled run can come due while one over a chosen range is at work."""
    return any(_is_at_work(other) for other in _unfinished(run.source) if other.id != run.id)


def _unfinished(source: str) -> list[Run]:
    return [run for run in runs.newest(source, None, _RECENT_RUNS) if run.finished_at is None]


def _is_at_work(run: Run) -> bool:
    task = runs.task_of(run)
    return task is not None and task.state == tasks.RUNNING and is_running(run)


def start(
    source: Source, actor: str, since: float | None = None, until: float | None = None
) -> Run:
    """Return a new run, or today's unfinished one for the same range, which then goes on."""
    if not source.api_key:
        raise UserError(f"Reconciliation needs an api_key in [sources.{source.name}].")
    now = clock.now()
    with transaction():
        take_turns(f"reconcile:{source.name}")
        run = None
        for earlier in _unfinished(source.name):
            asked = earlier.asked_since, earlier.asked_until
            same = (asked, earlier.day) == ((since, until), day_of(now)) and actor != NIGHTLY
            if _is_at_work(earlier):
                if not same:
                    raise Busy(
                        f"Run {earlier.id} of {source.name} is still going. Wait or cancel it."
                    )
                return earlier
            if asked == _ROUTINE != (since, until):
                continue  # A chosen range does not do its job, so it is left to resume.
            tasks.cancel(earlier.task_id)
            if same and now - earlier.started_at < RESUMABLE_SECONDS:
                run = earlier
            else:
                earlier.finished_at = now
                earlier.problem = (
                    earlier.problem or "It was interrupted, and a new run took its place."
                )
        if run is None:
            run = Run(source=source.name, day=day_of(now), actor=actor, task_id=0, status=PARTIAL)
            run.started_at, run.asked_since, run.asked_until = now, since, until
            runs.add(run)
        run.task_id, run.problem = tasks.submit(KIND, {"run": run.id}), None
        if actor != NIGHTLY:
            audit.record(actor, "reconcile", source.name, f"Run {run.id}")
    return run


def start_typed(
    source: Source, actor: str, typed_since: str | None, typed_until: str | None
) -> Run:
    """For callers that cannot be shown how many handlers would fire, and asked."""
    since, until = parse_range(typed_since, typed_until, current_settings().timezone)
    if reaches_back(source, since):
        raise UserError(
            "That reaches back before the source's first delivery, which may fire handlers for "
            "history. Use `hookkeeper reconcile --from`, which first shows how many."
        )
    return start(source, actor, since, until)


def reaches_back(source: Source, since: float | None) -> bool:
    return since is not None and since < (origin_of(source) or math.inf)


def cancel(run: Run, actor: str) -> None:
    with transaction():
        if run.finished_at is not None or not tasks.cancel(run.task_id):
            raise UserError("This run is not going.")
        run.problem = f"It was cancelled by {actor}."
        audit.record(actor, "cancel-reconcile", run.source, f"Run {run.id}")
