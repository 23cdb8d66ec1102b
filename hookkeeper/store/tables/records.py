from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from hookkeeper.store.tables import NEVER_REUSE_IDS, Model, Serial


class Record(Model):
    """The newest known state of one of a provider's objects."""

    __tablename__ = "records"
    __table_args__ = (UniqueConstraint("object_id", "source", "type"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    source: Mapped[str]
    type: Mapped[str]
    object_id: Mapped[str]
    status: Mapped[str | None]
    at: Mapped[float | None]
    """The provider's time for this state."""
    version: Mapped[int | None]
    created: Mapped[bool]
    """Whether this is the object's first state."""
    deleted: Mapped[bool]
    rivals: Mapped[str | None]
    """Set while a tie is unsettled: a JSON list of the statuses that may be newer."""
    event_pk: Mapped[int | None]
    fetched_at: Mapped[float | None]
    """Set if this state came from the provider's API: when the request began."""
    event_at: Mapped[float | None]
    """While the state is a fetched one: the time of the newest state that an event has carried."""
    event_digest: Mapped[int | None]
    """A hash of that state, unless events of that time disagree."""
    updated_at: Mapped[float]
    account: Mapped[str | None]
    url: Mapped[str | None]
    data: Mapped[bytes | None]
    """JSON."""
