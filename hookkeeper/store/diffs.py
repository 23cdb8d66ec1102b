"""Keeps one row for each difference for as long as it lasts."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, func, select, update
from sqlalchemy.orm import aliased

from hookkeeper.store import sql
from hookkeeper.store.database import db, take_turns
from hookkeeper.store.states import FINISHED
from hookkeeper.store.tables.events import Event
from hookkeeper.store.tables.reconciliation import Diff, Remark, Run

EVENTS, RECORDS, TABLE = "events", "records", "table"
_BATCH = 500

IS_LIVE = Diff.closed_at.is_(None)
IS_OPEN = and_(IS_LIVE, Diff.accepted_at.is_(None))


class Finding(NamedTuple):
    against: str
    place: str
    subject_id: str
    kind: str
    type: str
    account: str | None
    object_type: str | None
    object_id: str | None
    sides: str
    amount: int | None
    currency: str | None
    event_pk: int | None = None
    repaired: bool = False
    closed_at: float | None = None
    """Set if the repair left nothing for a person to do."""


class _Key(NamedTuple):
    source: str
    against: str
    place: str
    subject_id: str


def note(source: str, run_id: int, findings: Sequence[Finding], now: float) -> None:
    if not findings:
        return
    take_turns(f"diffs:{source}")
    ids = _live_ids([_Key(source, *finding[:3]) for finding in findings])
    live = {(d.against, d.place, d.subject_id): d for d in _rows(_with_ids(ids))}
    seen = {"last_run_id": run_id, "last_seen_at": now}
    first = {"source": source, "first_run_id": run_id, "first_seen_at": now}
    new = []
    for finding in findings:
        diff = live.get(finding[:3])
        if diff is None or diff.repaired:
            # An earlier repair keeps its own values. One row at a time asks for a person.
            if diff and finding.closed_at is None:
                diff.closed_at = now
            new.append(finding._asdict() | seen | first)
            continue
        if diff.sides != finding.sides:
            diff.accepted_at = None  # What was accepted was another difference.
        for name, value in (finding._asdict() | seen).items():
            setattr(diff, name, value)
    db.session.flush()
    if new:
        db.session.execute(Diff.__table__.insert(), new)  # type: ignore[attr-defined]
        db.session.execute(update(Run).filter_by(id=run_id).values(found=Run.found + len(new)))


def close(source: str, against: str, place: str, subject_ids: Sequence[str], now: float) -> None:
    close_ids(_live_ids([_Key(source, against, place, id) for id in subject_ids]), now)


def close_ids(ids: Sequence[int], now: float) -> None:
    if ids:
        db.session.execute(update(Diff).where(Diff.id.in_(ids), IS_LIVE).values(closed_at=now))


def close_and_uncover(source: str, ids: Sequence[int], now: float) -> Sequence[int]:
    """Open again, and return, each earlier repair that `note` had closed for one of these."""
    take_turns(f"diffs:{source}")
    later = aliased(Diff)
    same = (getattr(Diff, name) == getattr(later, name) for name in (*_Key._fields, "object_id"))
    covered = select(Diff.id).join(later, and_(*same, Diff.closed_at == later.first_seen_at))
    covered = covered.where(
        later.id.in_(ids), later.closed_at.is_(None), Diff.accepted_at.is_(None)
    )
    earlier = db.session.scalars(covered).all()
    close_ids(ids, now)
    db.session.execute(update(Diff).where(Diff.id.in_(earlier)).values(closed_at=None))
    return earlier


def _live_ids(keys: Sequence[_Key]) -> list[int]:
    query = """SELECT id FROM given JOIN diffs USING (source, against, place, subject_id)
        WHERE closed_at IS NULL"""
    return [id for (id,) in sql.over(keys, query)]


def _with_ids(ids: Sequence[int]) -> Select[Any]:
    return select(Diff).where(Diff.id.in_(ids))


def _rows(query: Select[Any]) -> list[Diff]:
    return list(db.session.scalars(query.execution_options(populate_existing=True)))


def get(diff_id: int) -> Diff | None:
    return db.session.get(Diff, diff_id, populate_existing=True)


def live(source: str, **equal: Any) -> ColumnElement[bool]:
    named = (getattr(Diff, name) == value for name, value in equal.items())
    return and_(Diff.source == source, IS_LIVE, *named)


def open_of(source: str | None) -> ColumnElement[bool]:
    return and_(Diff.source == source, IS_OPEN) if source else IS_OPEN


def of_runs(source: str, first_id: int, last_id: int) -> ColumnElement[bool]:
    return and_(Diff.source == source, Diff.last_run_id >= first_id, Diff.first_run_id <= last_id)


def of_objects_since(source: str, moment: float) -> ColumnElement[bool]:
    is_new = Diff.first_seen_at >= moment
    return and_(open_of(source), Diff.against.in_((RECORDS, TABLE)), is_new)


def not_seen_by(run_id: int) -> ColumnElement[bool]:
    return Diff.last_run_id < run_id


def last_seen_before(moment: float) -> ColumnElement[bool]:
    return Diff.last_seen_at < moment


def page(*where: ColumnElement[bool], after: int = 0, limit: int) -> list[Diff]:
    return _rows(select(Diff).where(*where, Diff.id > after).order_by(Diff.id).limit(limit))


def id_batches(*where: ColumnElement[bool]) -> Iterator[list[int]]:
    """The ids are read once. No index has every filter's order, so paging would sort each time."""
    ids = sorted(db.session.scalars(select(Diff.id).where(*where)))
    return (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))


def walk(*where: ColumnElement[bool]) -> Iterator[list[Diff]]:
    return filter(None, (_rows(_with_ids(ids).order_by(Diff.id)) for ids in id_batches(*where)))


def count(*where: ColumnElement[bool]) -> int:
    return db.session.scalar(select(func.count()).select_from(Diff).where(*where)) or 0


def open_by_source(sources: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Return how many are open, and the id of the run that found the oldest of them."""
    query = select(Diff.source, func.count(), func.min(Diff.first_run_id)).group_by(Diff.source)
    rows = db.session.execute(query.where(IS_OPEN, Diff.source.in_(sources)))
    return {source: (count, first_run_id) for source, count, first_run_id in rows}


def amounts(*where: ColumnElement[bool]) -> dict[str, int]:
    """Sum by currency. Several differences about one object put its money in question once."""
    subject = func.coalesce(Diff.object_id, Diff.subject_id)
    each = (
        select(Diff.currency, func.max(func.abs(Diff.amount)).label("amount"))
        .where(*where, Diff.amount != 0, Diff.currency.is_not(None))
        .group_by(Diff.source, subject, Diff.currency)
        .subquery()
    )
    query = select(each.c.currency, func.sum(each.c.amount * 1.0)).group_by(each.c.currency)
    return {currency: int(total) for currency, total in sorted(db.session.execute(query))}


def carry(ids: Sequence[int], run_id: int, now: float) -> None:
    db.session.execute(
        update(Diff).where(Diff.id.in_(ids)).values(last_run_id=run_id, last_seen_at=now)
    )


def with_event_in(source: str, states: Sequence[str]) -> ColumnElement[bool]:
    in_state = select(Event.id).where(Event.id == Diff.event_pk, Event.state.in_(states))
    return and_(live(source, against=EVENTS), in_state.exists())


def with_event_finished(source: str | None) -> ColumnElement[bool]:
    """A pruned event had finished too."""
    unfinished = select(Event.id).where(Event.id == Diff.event_pk, Event.state.not_in(FINISHED))
    among = live(source, against=EVENTS) if source else IS_LIVE
    return and_(among, Diff.event_pk.is_not(None), ~unfinished.exists())


def remark(diff_id: int, at: float, actor: str, action: str, text: str) -> None:
    db.session.add(Remark(diff_id=diff_id, at=at, actor=actor, action=action, text=text))


def remarks(diff_ids: Sequence[int]) -> list[Remark]:
    query = select(Remark).where(Remark.diff_id.in_(diff_ids)).order_by(Remark.id)
    return list(db.session.scalars(query))
