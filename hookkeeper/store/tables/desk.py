"""What people search, triage and do."""

from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper.store.tables import CLUSTERED, NEVER_REUSE_IDS, Key, Model, NumberKey, Serial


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

    id: Mapped[Key]
    step: Mapped[str]
    error_class: Mapped[str]
    message: Mapped[str]
    state: Mapped[str] = mapped_column(server_default="open")
    """open, acknowledged or resolved."""
    owner: Mapped[str | None]
    first_seen: Mapped[float]
    last_seen: Mapped[float]
    sample_event_pk: Mapped[int]


class AuditEntry(Model):
    __tablename__ = "audit_log"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Serial]
    at: Mapped[float]
    actor: Mapped[str]
    action: Mapped[str]
    target: Mapped[str]
    """For an event, the provider's id."""
    event_pk: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[str | None]
