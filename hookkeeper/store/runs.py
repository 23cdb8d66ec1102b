"""Reads and writes runs of reconciliation, their parts and slips, and the days' sign-offs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, delete, func, select, update

from hookkeeper.store import sql
from hookkeeper.store.database import db
from hookkeeper.store.tables.jobs import Task
from hookkeeper.store.tables.reconciliation import Part, Run, SignOff, Slip

COMPLETE, PARTIAL, FAILED = "complete", "partial", "failed"
_ERASURES = "slips-erased"


class NewSlip(NamedTuple):
    run_id: int
    topic: str
    rank: float
    body: bytes


def _fresh(query: Select[Any]) -> list[Any]:
    return list(db.session.scalars(query.execution_options(populate_existing=True)))


def add(*rows: Run | Part | SignOff) -> None:
    db.session.add_all(rows)
    db.session.flush()


def get(run_id: int) -> Run | None:
    return db.session.get(Run, run_id, populate_existing=True)


def add_note(run_id: int, note: str) -> None:
    if (run := get(run_id)) and note not in run.notes:
        run.notes = [*run.notes, note]


def task_of(run: Run) -> Task | None:
    return db.session.get(Task, run.task_id, populate_existing=True)


def tasks_of(runs: Iterable[Run]) -> list[Task]:
    ids = [run.task_id for run in runs]
    return _fresh(select(Task).where(Task.id.in_(ids))) if ids else []


def latest(source: str) -> Run | None:
    newest = select(Run).filter_by(source=source).order_by(Run.id.desc())
    return next(iter(_fresh(newest.limit(1))), None)


def latest_routine(source: str) -> Run | None:
    """One over a chosen range says nothing about the rest."""
    routine = select(Run).filter_by(source=source, asked_since=None, asked_until=None)
    return next(iter(_fresh(routine.order_by(Run.id.desc()).limit(1))), None)


def latest_planned(source: str) -> Run | None:
    newest = select(Run).filter_by(source=source).order_by(Run.id.desc())
    return next(iter(_fresh(newest.where(Run.origin.is_not(None)).limit(1))), None)


def covered_until(source: str) -> float | None:
    return db.session.scalar(select(func.max(Run.covered_until)).filter_by(source=source))


def between(sources: Sequence[str], first_day: str, last_day: str) -> list[Run]:
    days = select(Run).where(Run.source.in_(sources), Run.day >= first_day, Run.day <= last_day)
    return _fresh(days.order_by(Run.id))


def newest(source: str | None, before: int | None, limit: int) -> list[Run]:
    query = select(Run).order_by(Run.id.desc()).limit(limit)
    query = query.filter_by(source=source) if source else query
    return _fresh(query.where(Run.id < before) if before else query)


def parts(run_id: int) -> list[Part]:
    return _fresh(select(Part).filter_by(run_id=run_id).order_by(Part.stage, Part.id))


def next_part(run_id: int) -> Part | None:
    open_parts = select(Part).filter_by(run_id=run_id, done=False)
    return next(iter(_fresh(open_parts.order_by(Part.stage, Part.id).limit(1))), None)


def has_problem(run_id: int, stage: int, subject: str | None = None) -> bool:
    query = select(Part.id).filter_by(run_id=run_id, stage=stage).where(Part.problem.is_not(None))
    query = query.filter_by(subject=subject) if subject else query
    return db.session.scalar(query.limit(1)) is not None


def reopen_parts(run_id: int, stages: Sequence[int]) -> None:
    """Reopen the parts of these stages, and every part that failed."""
    chosen = Part.stage.in_(stages) | Part.problem.is_not(None)
    db.session.execute(
        update(Part).filter_by(run_id=run_id).where(chosen).values(done=False, problem=None)
    )


def clear(run: Run) -> None:
    """Forget its plan and its checkpoints. The differences that it has found stay."""
    run.since = run.objects_since = run.until = run.covered_until = None
    run.gaps, run.notes = [], []
    db.session.execute(delete(Part).filter_by(run_id=run.id))


def note_erasure() -> None:
    """Call it in the transaction that erases slips, so that no run goes on without them."""
    sql.run(
        f"""INSERT INTO chore_runs (name, period) VALUES ('{_ERASURES}', 1)
        ON CONFLICT (name) DO UPDATE SET period = chore_runs.period + 1"""
    )


def times_erased() -> int:
    return int(sql.run(f"SELECT max(period) FROM chore_runs WHERE name = '{_ERASURES}'")[0][0] or 0)


def leave(slips: Sequence[NewSlip]) -> None:
    sql.insert("run_slips", slips)


def first_slips(run_id: int, topic: str, limit: int) -> list[tuple[int, bytes]]:
    """Highest rank first. Most lists start with the newest, so of a tie the last left is first."""
    query = select(Slip.id, Slip.body).filter_by(run_id=run_id, topic=topic)
    return list(db.session.execute(query.order_by(Slip.rank.desc(), Slip.id.desc()).limit(limit)))


def slips(run_id: int, topic: str) -> Iterator[bytes]:
    query = select(Slip.id, Slip.body).filter_by(run_id=run_id, topic=topic, rank=0)
    query, after = query.order_by(Slip.id).limit(50), 0
    while rows := db.session.execute(query.where(Slip.id > after)).all():
        yield from (body for _, body in rows)
        after = rows[-1][0]


def move_slips(run_id: int, topic: str, to: str) -> None:
    db.session.execute(update(Slip).filter_by(run_id=run_id, topic=topic).values(topic=to))


def remove_slips(slip_ids: Iterable[int]) -> None:
    sql.over(sql.ids(slip_ids), "DELETE FROM run_slips WHERE id IN (SELECT id FROM given)")


def remove_spent_slips(run_id: int, limit: int = 200) -> bool:
    """Remove some slips of this run or of finished ones, and return whether there were any."""
    over = select(Run.id).where(Run.finished_at.is_not(None) | (Run.id == run_id))
    spent = select(Slip.id).where(Slip.run_id.in_(over)).limit(limit)
    removal = delete(Slip).where(Slip.id.in_(spent)).returning(Slip.id)
    return bool(db.session.scalars(removal).all())


def sign_offs(
    sources: Sequence[str], first_day: str, last_day: str
) -> dict[tuple[str, str], SignOff]:
    """By source and day."""
    days = (SignOff.day >= first_day, SignOff.day <= last_day)
    query = select(SignOff).where(SignOff.source.in_(sources), *days)
    return {(signed.source, signed.day): signed for signed in _fresh(query)}


def sign_off(signed: SignOff) -> None:
    db.session.merge(signed)
