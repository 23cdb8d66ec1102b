"""Keeps each source's latest refused requests, within a count, a size and an age."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Select, delete, func, select, update

from hookkeeper import clock
from hookkeeper.settings import Settings, current_settings
from hookkeeper.store import sql
from hookkeeper.store.database import db, take_turns, transaction
from hookkeeper.store.tables.rejections import Rejection

_ROWS_AT_ONCE = 100
_WITHOUT_REQUEST = {"can_verify": False, "kept_bytes": 0, "target": "", "headers": "", "body": b""}


class NewRejection(NamedTuple):
    source: str
    received_at: float
    gate: str
    status: int
    detail: str
    cause: str | None
    address: str
    can_verify: bool
    kept_bytes: int
    method: str
    scheme: str
    peer: str
    target: str
    headers: str
    body: bytes


def add(rows: Sequence[NewRejection]) -> None:
    """Gates take turns for the room, so a flood at one cannot push out what another refused."""
    if rows:
        take_turns("rejections")
    sql.insert("rejections", rows)
    limits = current_settings().receiver
    for source in sorted({row.source for row in rows}):
        sql.run(
            """DELETE FROM rejections WHERE id IN (
                SELECT id FROM (
                    SELECT id, count(*) OVER fair AS place, sum(kept_bytes) OVER fair AS total
                    FROM (
                        SELECT id, kept_bytes,
                            row_number() OVER (PARTITION BY gate ORDER BY id DESC) AS turn
                        FROM rejections WHERE source = :source
                    ) AS turns WINDOW fair AS (ORDER BY turn, id DESC)
                ) AS places WHERE place > :count OR total > :size
            )""",
            source=source,
            count=limits.keep_rejections,
            size=limits.keep_rejection_bytes,
        )


def prune(settings: Settings, now: float) -> None:
    """The chore."""
    expired = select(Rejection.id).where(Rejection.received_at < _cutoff(settings, now))
    while ids := db.session.scalars(expired.limit(_ROWS_AT_ONCE)).all():
        with transaction():
            take_turns("rejections")
            db.session.execute(delete(Rejection).where(Rejection.id.in_(ids)))


def newest(
    source: str | None,
    before: int | None,
    limit: int,
    since: float | None = None,
    until: float | None = None,
) -> Sequence[Rejection]:
    query = _kept(source).order_by(Rejection.id.desc()).limit(limit)
    if before is not None:
        query = query.where(Rejection.id < before)
    if since is not None:
        query = query.where(Rejection.received_at >= since)
    if until is not None:
        query = query.where(Rejection.received_at < until)
    return db.session.scalars(query.execution_options(populate_existing=True)).all()


def verifiable_ids(source: str) -> Sequence[int]:
    query = _kept(source).where(Rejection.can_verify).order_by(Rejection.id)
    return db.session.scalars(query.with_only_columns(Rejection.id)).all()


def verifiable_counts() -> dict[str, int]:
    query = _kept(None).where(Rejection.can_verify).group_by(Rejection.source)
    rows = db.session.execute(query.with_only_columns(Rejection.source, func.count()))
    return dict(rows.all())


def read(rejection_id: int) -> NewRejection | None:
    columns = ", ".join(NewRejection._fields)
    query = f"SELECT {columns} FROM rejections WHERE id = :id AND can_verify"
    return next((NewRejection(*row) for row in sql.run(query, id=rejection_id)), None)


def mark_admitted(rejection_id: int) -> bool:
    """Return False if someone else admitted it first. Its event now holds the body."""
    statement = update(Rejection).filter_by(id=rejection_id, can_verify=True)
    statement = statement.values(admitted_at=clock.now(), **_WITHOUT_REQUEST)
    return db.session.scalar(statement.returning(Rejection.id)) is not None


def _kept(source: str | None) -> Select[Rejection]:
    cutoff = _cutoff(current_settings(), clock.now())
    query = select(Rejection).where(Rejection.received_at >= cutoff)
    return query.filter_by(source=source) if source else query


def _cutoff(settings: Settings, now: float) -> float:
    return now - settings.receiver.keep_rejection_hours * 3600
