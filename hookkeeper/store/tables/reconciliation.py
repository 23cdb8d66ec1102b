"""Runs of reconciliation, the differences that they find, and what people decide about them."""

from typing import Any

from sqlalchemy import JSON, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper.store.tables import NEVER_REUSE_IDS, Key, Model, Serial, partial_index


class Run(Model):
    __tablename__ = "runs"
    __table_args__ = (Index("runs_by_day", "source", "day"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    source: Mapped[str]
    day: Mapped[str]
    """The local date on which it started."""
    actor: Mapped[str]
    task_id: Mapped[int]
    asked_since: Mapped[float | None]
    asked_until: Mapped[float | None]
    status: Mapped[str]
    """complete, failed, or partial, which it is from its start until it has seen everything."""
    problem: Mapped[str | None]
    """Why it stopped before its end."""
    started_at: Mapped[float]
    finished_at: Mapped[float | None]
    """None while it can be resumed."""
    origin: Mapped[float | None]
    """The start of the source's history."""
    since: Mapped[float | None]
    objects_since: Mapped[float | None]
    until: Mapped[float | None]
    covered_until: Mapped[float | None]
    """Events up to here have been compared, by this run and those before it, with no hole."""
    scope: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    gaps: Mapped[list[str]] = mapped_column(JSON, default=list)
    """What it could not check and why. Any gap makes it partial."""
    notes: Mapped[list[str]] = mapped_column(JSON, default=list)
    found: Mapped[int] = mapped_column(default=0)
    """How many differences it was the first to see."""


class Part(Model):
    """One list or one pass of a run, with its checkpoint."""

    __tablename__ = "run_parts"
    __table_args__ = (Index("run_parts_in_order", "run_id", "stage", "id"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    run_id: Mapped[int]
    stage: Mapped[int]
    subject: Mapped[str]
    """A list of events, a type of object or a table."""
    account: Mapped[str | None]
    since: Mapped[float]
    until: Mapped[float]
    cursor: Mapped[str | None]
    done: Mapped[bool] = mapped_column(default=False)
    listed: Mapped[int] = mapped_column(default=0)
    matched: Mapped[int] = mapped_column(default=0)
    deferred: Mapped[int] = mapped_column(default=0)
    """Objects that were still changing, and are left to the next run."""
    problem: Mapped[str | None]
    totals: Mapped[list[list[Any]]] = mapped_column(JSON, default=list)


class Slip(Model):
    """What one stage leaves for a later one. A run's slips go when it finishes."""

    __tablename__ = "run_slips"
    __table_args__ = (Index("run_slips_in_order", "run_id", "topic", "rank", "id"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    run_id: Mapped[int]
    topic: Mapped[str]
    rank: Mapped[float]
    body: Mapped[bytes]


_LIVE = text("closed_at IS NULL")


class Diff(Model):
    """One difference, for as long as it lasts. If it comes back after closing, it is a new row."""

    __tablename__ = "diffs"
    __table_args__ = (
        Index(
            "diffs_live",
            *("source", "against", "place", "subject_id"),
            unique=True,
            sqlite_where=_LIVE,
            postgresql_where=_LIVE,
        ),
        partial_index("diffs_live_in_order", "id", where="closed_at IS NULL"),
        Index("diffs_by_run", "source", "last_run_id"),
        partial_index("diffs_by_object", "object_id", where="object_id IS NOT NULL"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    source: Mapped[str]
    against: Mapped[str]
    """events, records or table."""
    place: Mapped[str]
    """The type of the record or the name of the table; empty for events."""
    subject_id: Mapped[str]
    """The provider's id of the event or the object."""
    kind: Mapped[str]
    type: Mapped[str]
    account: Mapped[str | None]
    object_type: Mapped[str | None]
    object_id: Mapped[str | None]
    event_pk: Mapped[int | None]
    sides: Mapped[str]
    """JSON: see `reconcile.findings.Sides`."""
    amount: Mapped[int | None]
    """In question, in ISO 4217 minor units."""
    currency: Mapped[str | None]
    repaired: Mapped[bool]
    first_run_id: Mapped[int]
    last_run_id: Mapped[int]
    first_seen_at: Mapped[float]
    last_seen_at: Mapped[float]
    closed_at: Mapped[float | None]
    assignee: Mapped[str | None]
    accepted_at: Mapped[float | None]


class Remark(Model):
    """What a person did with a difference, or wrote about it."""

    __tablename__ = "diff_remarks"
    __table_args__ = (Index("diff_remarks_by_diff", "diff_id"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    diff_id: Mapped[int]
    at: Mapped[float]
    actor: Mapped[str]
    action: Mapped[str]
    text: Mapped[str]


class SignOff(Model):
    __tablename__ = "sign_offs"

    source: Mapped[Key]
    day: Mapped[Key]
    at: Mapped[float]
    actor: Mapped[str]
    state: Mapped[str]
    """The day's state as it was signed."""
    note: Mapped[str]
