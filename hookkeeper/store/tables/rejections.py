"""Requests that were refused. Few are kept, and not for long."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper.store.tables import NEVER_REUSE_IDS, Model, Serial


class Rejection(Model):
    __tablename__ = "rejections"
    __table_args__ = (
        Index("rejections_by_source", "source", "gate", "id", "kept_bytes"),
        Index("rejections_by_time", "received_at"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    source: Mapped[str]
    received_at: Mapped[float]
    gate: Mapped[str]
    status: Mapped[int]
    detail: Mapped[str]
    cause: Mapped[str | None]
    """The likely one, where the request gives a clue."""
    address: Mapped[str]
    """The client's, as far as trusted proxies vouch for it."""
    admitted_at: Mapped[float | None]
    can_verify: Mapped[bool]
    kept_bytes: Mapped[int]
    method: Mapped[str]
    scheme: Mapped[str]
    peer: Mapped[str]

    # These hold signatures and payloads, and are read only to verify the request again.
    target: Mapped[str] = mapped_column(deferred_group="request")
    headers: Mapped[str] = mapped_column(deferred_group="request")
    body: Mapped[bytes] = mapped_column(deferred_group="request")
