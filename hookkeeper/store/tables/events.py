"""What was received. Here and elsewhere `event_pk` is our id and `event_id` the provider's."""

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper.store.tables import CLUSTERED, NEVER_REUSE_IDS, EventKey, Key, Model, Serial


class Event(Model):
    __tablename__ = "events"
    __table_args__ = (
        UniqueConstraint("event_id", "source"),
        Index("events_by_time", "received_at", "id"),
        # With `event_counts` to say which groups exist, this one index serves every filter.
        Index("events_by_group", "state", "source", "type", "cause", "received_at", "id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    source: Mapped[str]
    event_id: Mapped[str]
    type: Mapped[str]
    state: Mapped[str]
    cause: Mapped[str]
    """The id of its failure group, or empty."""
    reason: Mapped[str | None]
    """Why it is held, unusable, dead-lettered by a person or discarded."""
    discarded_from: Mapped[str | None]
    received_at: Mapped[float]
    created_at: Mapped[float | None]
    changed_at: Mapped[float]
    backfilled: Mapped[bool]
    size: Mapped[int]
    secret: Mapped[int | None]
    """The position of the secret that verified it."""
    account: Mapped[str | None]
    api_version: Mapped[str | None]
    object_type: Mapped[str | None]
    object_id: Mapped[str | None]
    amount: Mapped[int | None]
    currency: Mapped[str | None]


class Payload(Model):
    """Apart from the event, so that a change of state does not rewrite the body."""

    __tablename__ = "payloads"

    event_pk: Mapped[EventKey]
    headers: Mapped[str]
    """A JSON object, with the values of secret headers removed."""
    body: Mapped[bytes]


class InboxEntry(Model):
    """An event that no worker has taken up yet. It is written in the event's own commit."""

    __tablename__ = "inbox"

    event_pk: Mapped[EventKey]
    is_new: Mapped[bool | None]
    """Set if the event has never been taken up, and so has no search terms and no steps."""


class SealOwner(Model):
    """The event that first came with some signed bytes, where the id is not among them."""

    __tablename__ = "seals"
    __table_args__ = (CLUSTERED,)

    digest: Mapped[bytes] = mapped_column(primary_key=True)
    source: Mapped[Key]
    event_id: Mapped[str]
    seen_at: Mapped[float]


class Duplicate(Model):
    """Apart from the event, so that counting one never waits for a worker."""

    __tablename__ = "duplicates"

    event_pk: Mapped[EventKey]
    count: Mapped[int]
    first_at: Mapped[float]
    last_at: Mapped[float]
