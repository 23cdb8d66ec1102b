"""Reads and writes alerts and their notifications."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, Select, delete, func, select, update

from hookkeeper.store.browsing import Slice
from hookkeeper.store.database import db
from hookkeeper.store.tables.alerts import Alert, Notification

_OPEN = Alert.cleared_at.is_(None)
_FIRING = _OPEN & Alert.fired_at.is_not(None)


def _fresh(query: Select[Any]) -> Sequence[Any]:
    return db.session.scalars(query.execution_options(populate_existing=True)).all()


def uncleared() -> Sequence[Alert]:
    return _fresh(select(Alert).where(_OPEN))


def firing() -> Sequence[Alert]:
    """Newest first."""
    return _fresh(select(Alert).where(_FIRING).order_by(Alert.fired_at.desc(), Alert.id.desc()))


def page(limit: int, before: int | None, *, cleared: bool) -> Slice[Alert]:
    query = select(Alert).where(~_OPEN if cleared else _FIRING).order_by(Alert.id.desc())
    rows = _fresh((query.where(Alert.id < before) if before else query).limit(limit + 1))
    return Slice(rows[:limit], rows[limit - 1].id if len(rows) > limit else None)


def add(row: Alert | Notification) -> None:
    db.session.add(row)
    db.session.flush()


def remove(table: type[Alert | Notification], id: int) -> None:
    db.session.execute(delete(table).filter_by(id=id))


def due_notifications(now: float, limit: int) -> Sequence[Row[Any]]:
    """Plain rows, which another process's claim or deletion cannot change under the reader."""
    firsts = select(func.min(Notification.id)).group_by(Notification.channel, Notification.thread)
    due = select(Notification.__table__).where(
        Notification.id.in_(firsts), Notification.due_at <= now
    )
    return db.session.execute(due.order_by(Notification.due_at, Notification.id).limit(limit)).all()


def claim(id: int, now: float, until: float) -> bool:
    """Return False if another process has it."""
    still_due = update(Notification).filter_by(id=id).where(Notification.due_at <= now)
    return db.session.scalar(still_due.values(due_at=until).returning(Notification.id)) is not None


def retry_at(id: int, due_at: float) -> None:
    failed = update(Notification).filter_by(id=id)
    db.session.execute(failed.values(due_at=due_at, attempts=Notification.attempts + 1))


def failing_channels() -> dict[str, float]:
    """Return, for each channel that has refused a message, when the oldest such was written."""
    query = select(Notification.channel, func.min(Notification.created_at))
    query = query.where(Notification.attempts > 0).group_by(Notification.channel)
    return dict(db.session.execute(query).all())
