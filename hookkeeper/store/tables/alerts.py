"""What has gone wrong, and the messages about it that are still to be sent."""

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped

from hookkeeper.store.tables import NEVER_REUSE_IDS, Model, Serial

_OPEN = text("cleared_at IS NULL")


class Alert(Model):
    """One spell of one condition. If it comes back after clearing, it is a new row."""

    __tablename__ = "alerts"
    __table_args__ = (
        Index(
            "alerts_open",
            *("kind", "subject"),
            unique=True,
            sqlite_where=_OPEN,
            postgresql_where=_OPEN,
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    kind: Mapped[str]
    subject: Mapped[str]
    title: Mapped[str]
    detail: Mapped[str]
    owner: Mapped[str]
    path: Mapped[str]
    """The page to open."""
    noticed_at: Mapped[float]
    seen_at: Mapped[float]
    fired_at: Mapped[float | None]
    """Empty while it may still pass by itself."""
    cleared_at: Mapped[float | None]


class Notification(Model):
    __tablename__ = "notifications"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Serial]
    channel: Mapped[str]
    """Where its URL stands in the configuration. The URL is a secret."""
    thread: Mapped[str]
    """Messages that share it are about one alert, and go out in order."""
    tone: Mapped[str]
    """failure, success or info."""
    title: Mapped[str]
    body: Mapped[str]
    created_at: Mapped[float]
    due_at: Mapped[float]
    attempts: Mapped[int]
