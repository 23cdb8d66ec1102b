"""Pages of records, ledger entries and the audit log, newest first and never by a scan."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import defer

from hookkeeper.store import sql
from hookkeeper.store.database import db
from hookkeeper.store.records import OF_ONE_KIND
from hookkeeper.store.tables.desk import AuditEntry, BulkRun
from hookkeeper.store.tables.effects import LedgerEntry, LedgerTotal
from hookkeeper.store.tables.records import Record
from hookkeeper.text import KEY_LENGTH

LOOK_AT = 5000
"""How many rows a page examines for a condition that no index serves."""

Row = TypeVar("Row")
Conditions = Sequence[ColumnElement[bool]]


class Slice(NamedTuple, Generic[Row]):
    rows: Sequence[Row]
    next: int | None
    """Pass it as `before`."""
    stopped_early: bool = False


def everything(read: Callable[[int, int | None], Slice[Row]]) -> Iterator[Row]:
    """`read` takes a limit and `before`."""
    yield from (part := read(500, None)).rows
    while part.next:
        yield from (part := read(500, part.next)).rows


def records(
    limit: int,
    before: int | None,
    /,
    *,
    q: str = "",
    source: str = "",
    type: str = "",
    tied: str = "",
) -> Slice[Record]:
    """The rows come without their data."""
    indexed = [*_equal(Record, object_id=q), *([Record.rivals.is_not(None)] if tied else [])]
    others = _equal(Record, type=type, source=source)
    if others and not indexed:
        indexed, others = [Record.id.in_(_newest_records(type, source, before, limit + 1))], []
    return _slice(Record, indexed[:1], [*indexed[1:], *others], limit, before, defer(Record.data))


def record(type: str | None = None, **equal: Any) -> Record | None:
    """Find it by `id`, or by source, type and `object_id`. It comes without its data."""
    if None in equal.values():
        return None
    # Given the type, PostgreSQL may take the index for lists and read every record of that type.
    found = db.session.scalars(select(Record).filter_by(**equal).options(defer(Record.data)))
    return next((row for row in found.all() if "id" in equal or row.type == type), None)


def record_named(source: str, path: str) -> Record | None:
    """`path` is TYPE/ID, and either of those can have slashes of its own."""
    slashes = [at for at, letter in enumerate(path[: KEY_LENGTH + 1]) if letter == "/"]
    found = (record(source=source, type=path[:at], object_id=path[at + 1 :]) for at in slashes)
    return next(filter(None, found), None)


def ledger(limit: int, before: int | None, /, *, q: str = "", **equal: str) -> Slice[LedgerEntry]:
    indexed = _equal(LedgerEntry, reference=q)
    return _slice(LedgerEntry, indexed, _equal(LedgerEntry, **equal), limit, before)


def ledger_choices() -> dict[str, list[str]]:
    names = ("source", "action", "currency")
    rows = db.session.execute(select(*(getattr(LedgerTotal, name) for name in names))).all()
    return {name: sorted({row[column] for row in rows}) for column, name in enumerate(names)}


def audit(
    limit: int,
    before: int | None,
    /,
    *,
    q: str = "",
    target: str = "",
    actor: str = "",
    action: str = "",
) -> Slice[AuditEntry]:
    """`q` is a whole target or actor, at any age, or else any part of an entry."""
    conditions = _equal(AuditEntry, target=target, actor=actor, action=action)
    named = (c for c in _equal(AuditEntry, target=q, actor=q.lower()) if _any(AuditEntry, c))
    if (exact := next(named, None)) is not None:
        return _slice(AuditEntry, [exact], conditions, limit, before)
    columns = (AuditEntry.target, AuditEntry.actor, AuditEntry.action, AuditEntry.detail)
    parts = [or_(*(column.icontains(q, autoescape=True) for column in columns))] if q else []
    return _slice(AuditEntry, conditions[:1], [*conditions[1:], *parts], limit, before)


def bulk_runs(limit: int, before: int | None) -> Slice[BulkRun]:
    return _slice(BulkRun, [BulkRun.started_at.is_not(None)], [], limit, before)


def record_types() -> list[str]:
    return _distinct("records", "type")


def audit_choices() -> dict[str, list[str]]:
    return {column: _distinct("audit_log", column) for column in ("actor", "action")}


def count_ties(limit: int) -> int:
    ties = select(Record.id).where(Record.rivals.is_not(None)).limit(limit)
    return db.session.scalar(select(func.count()).select_from(ties.subquery())) or 0


def _newest_records(type: str, source: str, before: int | None, limit: int) -> list[int]:
    """The index is in order for each type and source, so merge those that are meant."""
    query = f"""SELECT id FROM records WHERE {OF_ONE_KIND} AND id < :before
        ORDER BY type DESC, id DESC LIMIT {limit:d}"""
    found = [
        id
        for kind in ([type] if type else record_types())
        for name in ([source] if source else _distinct("records", "source", type=kind))
        for (id,) in sql.run(query, type=kind, source=name, before=before or 2**62)
    ]
    return sorted(found, reverse=True)[:limit]


def _slice(
    model: Any, indexed: Conditions, others: Conditions, limit: int, before: int | None, *load: Any
) -> Slice[Any]:
    indexed = [*indexed, model.id < before] if before else indexed
    candidates = select(model.id).where(*indexed).order_by(model.id.desc())
    floor = db.session.scalar(candidates.offset(LOOK_AT).limit(1)) if others else None
    query = select(model).where(*indexed, *others, model.id >= (floor or 0)).options(*load)
    rows = db.session.scalars(query.order_by(model.id.desc()).limit(limit + 1)).all()
    if len(rows) > limit:
        return Slice(rows[:limit], rows[limit - 1].id)
    return Slice(rows, floor, floor is not None)


def _equal(model: Any, **values: str) -> list[ColumnElement[bool]]:
    return [getattr(model, name) == value for name, value in values.items() if value]


def _any(model: Any, condition: ColumnElement[bool]) -> bool:
    return db.session.scalar(select(model.id).where(condition).limit(1)) is not None


def _distinct(table: str, column: str, **equal: str) -> list[str]:
    """Hop from one value to the next in an index that starts with `equal` and the column."""
    where = " AND ".join([f"{name} = :{name}" for name in equal] or ["true"])
    rows = sql.run(
        f"""WITH RECURSIVE seen(value) AS (
            SELECT min({column}) FROM {table} WHERE {where} UNION ALL
            SELECT (SELECT min({column}) FROM {table} WHERE {where} AND {column} > value)
            FROM seen WHERE value IS NOT NULL
        ) SELECT value FROM seen WHERE value IS NOT NULL LIMIT {LOOK_AT}""",
        **equal,
    )
    return [value for (value,) in rows]
