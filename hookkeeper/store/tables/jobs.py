"""What the background processes share."""

from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper.store.tables import NEVER_REUSE_IDS, Key, Model, Serial, partial_index


class Task(Model):
    """One long piece of work, such as a reconciliation or a bulk replay."""

    __tablename__ = "tasks"
    __table_args__ = (
        partial_index("tasks_open", "kind", "due_at", where="due_at IS NOT NULL"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    kind: Mapped[str]
    key: Mapped[str | None] = mapped_column(unique=True)
    arguments: Mapped[dict[str, Any]] = mapped_column(JSON)
    checkpoint: Mapped[dict[str, Any]] = mapped_column(JSON)
    state: Mapped[str]
    """waiting, running, finished, failed or cancelled."""
    due_at: Mapped[float | None]
    """When it may next be claimed: while it runs, the end of its lease."""
    token: Mapped[int]
    error: Mapped[str | None]
    created_at: Mapped[float]
    finished_at: Mapped[float | None]


class ChoreRun(Model):
    """The latest period for which some scheduler has started a chore."""

    __tablename__ = "chore_runs"

    name: Mapped[Key]
    period: Mapped[int]


class Process(Model):
    """A heartbeat. RQ's own list of workers does not survive the loss of Redis."""

    __tablename__ = "processes"

    id: Mapped[Key]
    role: Mapped[str]
    steps: Mapped[list[str]] = mapped_column(JSON)
    """The names of the steps that its configuration and handlers define."""
    seen_at: Mapped[float]
