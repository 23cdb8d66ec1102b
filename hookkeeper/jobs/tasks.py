"""Runs long tasks, renewing their leases meanwhile."""

from pkgutil import resolve_name
from threading import Event, Thread

from flask import Flask
from sqlalchemy.exc import OperationalError

from hookkeeper import clock, logs
from hookkeeper.errors import UserError
from hookkeeper.jobs.loop import survive
from hookkeeper.store import tasks
from hookkeeper.store.database import db, persist, transaction
from hookkeeper.store.tasks import RunningTask, TaskStopped

KINDS = {
    "reconcile": "hookkeeper.reconcile.task:run",
    "bulk": "hookkeeper.operations.bulk:run",
}
"""Each kind has its own worker, so a long reconciliation never holds up a replay."""


def run_next(app: Flask, kind: str, stopping: Event) -> bool:
    """Return False if no task of this kind was due."""
    if kind not in tasks.due_kinds(clock.now()):
        return False
    with transaction():
        task = claim(app, kind)
    if task:
        run(app, task, stopping)
    return task is not None


def claim(app: Flask, kind: str, task_id: int | None = None) -> RunningTask | None:
    """To run a task in this process, claim it in the transaction that submits it."""
    now = clock.now()
    return tasks.claim(kind, now, now + app.config["SETTINGS"].lease_seconds, task_id)


def run(app: Flask, task: RunningTask, stopping: Event) -> None:
    task.stopping, ended = stopping, Event()
    Thread(target=_renew, args=(app, task, ended), daemon=True).start()
    try:
        resolve_name(KINDS[task.kind])(task)
    except (TaskStopped, KeyboardInterrupt) as stop:
        task.hand_back()
        if isinstance(stop, KeyboardInterrupt):
            raise
    except OperationalError as error:
        survive(error)
        persist(lambda: task.hand_back(seconds=5))
    except Exception as error:
        db.session.remove()
        blame = logs.blame(error)
        logs.log.error("task failed", task=task.id, kind=task.kind, **blame)
        reason = (
            str(error) if isinstance(error, UserError) else "{error} at {place}".format(**blame)
        )
        task.end(tasks.FAILED, reason)
    else:
        task.end(tasks.FINISHED)
    finally:
        ended.set()


def _renew(app: Flask, task: RunningTask, ended: Event) -> None:
    lease = app.config["SETTINGS"].lease_seconds
    while not ended.wait(lease / 3):
        with app.app_context():
            try:
                task.renew(clock.now() + lease)
            except Exception as error:
                survive(error)
