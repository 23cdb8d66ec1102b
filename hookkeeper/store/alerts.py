"""Reads and writes alerts and their notifications."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, delete, func, select, update

from hookkeeper.store.database import db
from hookkeeper.store.tables.alerts import Alert, Notification

_OPEN = Alert.cleared_at.is_(None)


def _fresh(query: Select[Any]) -> Sequence[Any]:
    return db.session.scalars(query.execution_options(populate_existing=True)).all()


def uncleared() -> Sequence[Alert]:
    return _fresh(select(Alert).where(_OPEN))


def firing() -> list[Alert]:
    """Newest first."""
    fired = (alert for alert in uncleared() if alert.fired_at is not None)
    return sorted(fired, key=lambda alert: (alert.fired_at, alert.id), reverse=True)


def cleared(limit: int, before: int | None = None) -> Sequence[Alert]:
    query = select(Alert).where(~_OPEN).order_by(Alert.id.desc()).limit(limit)
    return _fresh(query.where(Alert.id < before) if before is not None else query)


def add(row: Alert | Notification) -> None:
    db.session.add(row)
    db.session.flush()


def remove(row: Alert | Notification) -> None:
    db.session.execute(delete(type(row)).filter_by(id=row.id))


def due_notifications(now: float, limit: int) -> Sequence[Notification]:
    firsts = select(func.min(Notification.id)).group_by(Notification.channel, Notification.thread)
    due = select(Notification).where(Notification.id.in_(firsts), Notification.due_at <= now)
    return _fresh(due.order_by(Notification.due_at, Notification.id).limit(limit))


def reschedule(notification: Notification, due_at: float, attempts: int) -> bool:
    """Return False if another process has touched it since it was read."""
    unchanged = update(Notification).filter_by(id=notification.id, due_at=notification.due_at)
    changed = unchanged.values(due_at=due_at, attempts=attempts).returning(Notification.id)
    return db.session.scalar(changed) is not None


def failing_channels() -> dict[str, float]:
    """Return, for each channel that has refused a message, when the oldest such was written."""
    query = select(Notification.channel, func.min(Notification.created_at))
    query = query.where(Notification.attempts > 0).group_by(Notification.channel)
    return dict(db.session.execute(query).all())
