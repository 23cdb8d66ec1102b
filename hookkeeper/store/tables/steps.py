"""The work owed for each event, and how it went."""

from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper.store.tables import CLUSTERED, Key, Model, NumberKey, partial_index


class Step(Model):
    __tablename__ = "steps"
    __table_args__ = (
        partial_index("steps_waiting", "name", "due_at", "event_pk", where="due_at IS NOT NULL"),
        partial_index("steps_running", "lease_until", where="lease_until IS NOT NULL"),
        CLUSTERED,
    )

    event_pk: Mapped[NumberKey]
    name: Mapped[Key]
    state: Mapped[str]
    due_at: Mapped[float | None]
    """Set only while it waits."""
    lease_until: Mapped[float | None]
    """Set only while it runs."""
    worker: Mapped[str | None]
    token: Mapped[int] = mapped_column(server_default="0")
    """Rises with each claim. Only the holder of the latest may finish the step."""
    mutex: Mapped[int]
    """Steps that share it never run at the same time."""
    failures: Mapped[int] = mapped_column(server_default="0")
    """Retries used."""
    crashes: Mapped[int] = mapped_column(server_default="0")
    """Above zero, it runs in a batch of its own."""
    cause: Mapped[str] = mapped_column(server_default="")


class Attempt(Model):
    __tablename__ = "attempts"
    __table_args__ = (CLUSTERED,)

    event_pk: Mapped[NumberKey]
    step: Mapped[Key]
    token: Mapped[NumberKey]
    started_at: Mapped[float]
    duration: Mapped[float | None]
    outcome: Mapped[str]
    """succeeded, skipped (as stale), failed or interrupted."""
    error_class: Mapped[str | None]
    error: Mapped[str | None]
    traceback: Mapped[str | None]
    place: Mapped[str | None]
    """The file and line of the error, which is safe to put in an alert."""
    status: Mapped[int | None]
    reply: Mapped[str | None]
    effects: Mapped[str | None]
    """A JSON list of `store.effects.EffectNote`."""


class Lane(Model):
    """What holds back all the steps of one name."""

    __tablename__ = "lanes"

    name: Mapped[Key]
    paused: Mapped[bool]
    failures: Mapped[int]
    """Different steps, and then probes, that have failed since the last success."""
    open_until: Mapped[float | None]
    """Set while the circuit is open: when the next probe may go."""
    next_at: Mapped[float]
    """When the rate limit allows another attempt."""
