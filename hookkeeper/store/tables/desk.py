"""What people search, triage and do."""

from typing import Any

from sqlalchemy import JSON, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper.store.tables import CLUSTERED, NEVER_REUSE_IDS, Key, Model, NumberKey, Serial
from hookkeeper.store.tables.records import Record

_TIED = text("rivals IS NOT NULL")
Index("records_by_type", Record.type, Record.source, Record.id)
Index("records_tied", Record.id, sqlite_where=_TIED, postgresql_where=_TIED)


class Term(Model):
    """The search index. See `store.terms`."""

    __tablename__ = "terms"
    __table_args__ = (CLUSTERED,)

    segment: Mapped[NumberKey]
    term: Mapped[NumberKey]
    event_pk: Mapped[NumberKey]


class Cause(Model):
    """A group of failures that share a step, an exception and the shape of a message."""

    __tablename__ = "causes"
    __table_args__ = (Index("causes_by_kind", "step", "error_class", "last_seen"),)

    id: Mapped[Key]
    step: Mapped[str]
    error_class: Mapped[str]
    message: Mapped[str]
    state: Mapped[str] = mapped_column(server_default="open")
    """open, acknowledged or resolved."""
    owner: Mapped[str | None]
    first_seen: Mapped[float]
    opened_at: Mapped[float]
    """When it was first seen, or last came back after being resolved."""
    last_seen: Mapped[float]
    sample_event_pk: Mapped[int]


class Failure(Model):
    """When events failed, so that a bar of the chart can open them."""

    __tablename__ = "failures"
    __table_args__ = (Index("failures_by_time", "at", "event_pk"), CLUSTERED)

    event_pk: Mapped[NumberKey]
    at: Mapped[float] = mapped_column(primary_key=True)


class AuditEntry(Model):
    """Triggers refuse to change or delete a row."""

    __tablename__ = "audit_log"
    __table_args__ = (
        Index("audit_log_by_target", "target", "id"),
        Index("audit_log_by_actor", "actor", "id"),
        Index("audit_log_by_action", "action", "id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    at: Mapped[float]
    actor: Mapped[str]
    action: Mapped[str]
    target: Mapped[str]
    """For an event, the provider's id."""
    event_pk: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[str | None]


class BulkRun(Model):
    """One action on a frozen set of events."""

    __tablename__ = "bulk_runs"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Serial]
    action: Mapped[str]
    again: Mapped[bool]
    state: Mapped[str]
    """counting, ready, running, finished or cancelled."""
    scope: Mapped[str]
    """Which events, in words."""
    selection: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    """Which events, for the task that counts them. It can hold an email, so it is then emptied."""
    actor: Mapped[str]
    reason: Mapped[str | None]
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    audit_mark: Mapped[int]
    """An event with a later entry in the audit log has been dealt with meanwhile."""
    trial_pk: Mapped[int | None]
    """The event that was tried first, outside the set."""
    task_id: Mapped[int | None]
    total: Mapped[int] = mapped_column(default=0)
    superseded: Mapped[int] = mapped_column(default=0)
    """How many of the total."""
    breakdown: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    """Counts under states, sources, types and, for events it cannot act on, left_out."""
    skip_superseded: Mapped[bool] = mapped_column(default=False)
    acted: Mapped[int] = mapped_column(default=0)
    skipped: Mapped[int] = mapped_column(default=0)
    tidied: Mapped[bool] = mapped_column(default=False)
    """Whether its items are gone, or going."""

    @property
    def chosen(self) -> int:
        return self.total - (self.superseded if self.skip_superseded else 0)


class BulkItem(Model):
    __tablename__ = "bulk_items"
    __table_args__ = (CLUSTERED,)

    run_id: Mapped[NumberKey]
    event_pk: Mapped[NumberKey]
    state: Mapped[str]
    """The event's, when the set was frozen."""
    superseded: Mapped[bool]
    outcome: Mapped[str | None]
    """Empty if the action was taken, or else why not. Null until its turn."""
