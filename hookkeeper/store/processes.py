"""Heartbeats, and the turns that schedulers take."""

from collections.abc import Sequence

from sqlalchemy import delete, or_, select

from hookkeeper.store import sql
from hookkeeper.store.database import db
from hookkeeper.store.tables.jobs import Process

BEAT_SECONDS = 3
SILENT_SECONDS = 15


def beat(process_id: str, role: str, steps: Sequence[str], now: float) -> None:
    db.session.merge(Process(id=process_id, role=role, steps=list(steps), seen_at=now))


def leave(process_id: str, now: float) -> None:
    gone = or_(Process.id == process_id, Process.seen_at < now - 3600)
    db.session.execute(delete(Process).where(gone))


def alive(now: float) -> Sequence[Process]:
    query = select(Process).where(Process.seen_at > now - SILENT_SECONDS)
    return db.session.scalars(query.execution_options(populate_existing=True)).all()


def start_chore(name: str, period: int, slack: int = 2) -> bool:
    """Return True to just one of all who ask for this period or an earlier one.

    A turn more than `slack` ahead was taken under a wrong clock, and must not stop the chore.
    """
    return bool(
        sql.run(
            """INSERT INTO chore_runs (name, period) VALUES (:name, :period)
            ON CONFLICT (name) DO UPDATE SET period = :period
            WHERE chore_runs.period < :period OR chore_runs.period > :latest RETURNING 1""",
            name=name,
            period=period,
            latest=period + slack,
        )
    )
