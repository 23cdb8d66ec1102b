"""Long tasks that survive a restart: leased, fenced and resumed from their checkpoint."""

from dataclasses import dataclass, field
from threading import Event
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.dialects import postgresql, sqlite

from hookkeeper import clock
from hookkeeper.store import sql
from hookkeeper.store.database import db, on_sqlite, transaction
from hookkeeper.store.tables.jobs import Task

WAITING, RUNNING, FINISHED, FAILED, CANCELLED = (
    "waiting",
    "running",
    "finished",
    "failed",
    "cancelled",
)


class TaskStopped(Exception):
    """The task was cancelled, has passed to another worker, or its worker is shutting down."""


@dataclass
class RunningTask:
    id: int
    kind: str
    token: int
    arguments: dict[str, Any]
    checkpoint: dict[str, Any]
    stopping: Event = field(default_factory=Event)
    """Wait on this instead of sleeping."""

    def save(self, checkpoint: dict[str, Any]) -> None:
        """Call in the transaction of the work done, which TaskStopped then rolls back."""
        if self.stopping.is_set() or not self._update(checkpoint=checkpoint):
            raise TaskStopped
        self.checkpoint = checkpoint

    def renew(self, until: float) -> bool:
        return self._update(due_at=until)

    def hand_back(self, seconds: float = 0) -> None:
        """Let any worker resume it after a while. The task's function must then return."""
        self._update(state=WAITING, due_at=clock.now() + seconds)

    def end(self, state: str, error: str | None = None) -> None:
        self._update(state=state, error=error, due_at=None, finished_at=clock.now())

    def _update(self, **values: Any) -> bool:
        owned = update(Task).filter_by(id=self.id, token=self.token, state=RUNNING)
        with transaction():
            return db.session.scalar(owned.values(**values).returning(Task.id)) is not None


def submit(kind: str, arguments: dict[str, Any], key: str | None = None) -> int:
    """Return the task's id. With the key of an earlier task, add none and return that one's."""
    now = clock.now()
    insert = (sqlite if on_sqlite() else postgresql).insert(Task)
    new = insert.values(kind=kind, key=key, arguments=arguments, checkpoint={}, state=WAITING)
    new = new.values(due_at=now, token=0, created_at=now)
    upsert = new.on_conflict_do_update(index_elements=["key"], set_={"key": key})
    return int(db.session.execute(upsert.returning(Task.id)).scalar_one())


def due_kinds(now: float) -> set[str]:
    return {kind for (kind,) in sql.run("SELECT kind FROM tasks WHERE due_at <= :now", now=now)}


def claim(kind: str, now: float, until: float, task_id: int | None = None) -> RunningTask | None:
    due = select(Task).where(Task.kind == kind, Task.due_at <= now).order_by(Task.due_at)
    if task_id is not None:
        due = due.filter_by(id=task_id)
    task = db.session.scalar(due.limit(1).with_for_update(skip_locked=True))
    if task is None:
        return None
    task.state, task.due_at, task.token = RUNNING, until, task.token + 1
    return RunningTask(task.id, kind, task.token, task.arguments, task.checkpoint)


def cancel(task_id: int) -> bool:
    """Return False if it had already ended. Its worker finds out at its next `save`."""
    unfinished = update(Task).where(Task.id == task_id, Task.due_at.is_not(None))
    cancelled = unfinished.values(state=CANCELLED, due_at=None, finished_at=clock.now())
    return db.session.scalar(cancelled.returning(Task.id)) is not None
