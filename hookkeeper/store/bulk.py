"""Bulk runs and their frozen sets. The caller commits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import and_, or_, select

from hookkeeper.store import sql
from hookkeeper.store.database import db
from hookkeeper.store.tables.desk import BulkRun
from hookkeeper.store.tables.jobs import Task
from hookkeeper.store.tasks import FAILED

COUNTING, READY, RUNNING = "counting", "ready", "running"
FINISHED, CANCELLED = "finished", "cancelled"


class Item(NamedTuple):
    run_id: int
    event_pk: int
    state: str
    superseded: bool


class _Outcome(NamedTuple):
    id: int
    outcome: str


def add(run: BulkRun) -> None:
    db.session.add(run)
    db.session.flush()


def find(run_id: int, *, lock: bool = False) -> BulkRun | None:
    return db.session.get(BulkRun, run_id, with_for_update=lock or None, populate_existing=True)


def failure(run: BulkRun) -> str | None:
    """Return why its task gave up, if it did."""
    return db.session.scalar(select(Task.error).filter_by(id=run.task_id, state=FAILED))


def freeze(items: Sequence[Item]) -> set[int]:
    """Return the events that were not yet in the set."""
    rows = sql.insert("bulk_items", items, "ON CONFLICT DO NOTHING RETURNING event_pk")
    return {event_pk for (event_pk,) in rows}


def oldest(run_id: int, after: int, limit: int) -> list[Item]:
    rows = sql.run(
        """SELECT run_id, event_pk, state, superseded FROM bulk_items
        WHERE run_id = :run_id AND event_pk > :after ORDER BY event_pk LIMIT :limit""",
        run_id=run_id,
        after=after,
        limit=limit,
    )
    return [Item(*row) for row in rows]


def note_outcomes(run_id: int, refusals: Mapping[int, str | None]) -> None:
    sql.over(
        [_Outcome(pk, refusal or "") for pk, refusal in refusals.items()],
        f"""UPDATE bulk_items SET outcome = (SELECT outcome FROM given WHERE id = event_pk)
        WHERE run_id = {run_id:d} AND event_pk {sql.among_given()}""",
    )


def acted_on(run_id: int, after: int, limit: int) -> list[int]:
    """Return the events of a discard, less those for which it has been undone since."""
    rows = sql.run(
        """SELECT event_pk FROM bulk_items WHERE run_id = :run_id AND event_pk > :after
        AND outcome = '' AND (
            SELECT max(id) FROM audit_log
            WHERE event_pk = bulk_items.event_pk AND action || '' = 'undo-discard'
            AND id + 0 > (SELECT audit_mark FROM bulk_runs WHERE id = :run_id)
        ) IS NULL ORDER BY event_pk LIMIT :limit""",
        run_id=run_id,
        after=after,
        limit=limit,
    )
    return [event_pk for (event_pk,) in rows]


def sample(run_id: int, limit: int) -> list[tuple[int, bool, str | None]]:
    """Return the oldest items, each with whether it is superseded and its outcome."""
    query = """SELECT event_pk, superseded, outcome FROM bulk_items WHERE run_id = :run_id
        ORDER BY event_pk LIMIT :limit"""
    return [tuple(row) for row in sql.run(query, run_id=run_id, limit=limit)]


def results(run_id: int) -> dict[str, int]:
    """Count the events acted on by their state now, and the others by why they were skipped."""
    return dict(
        sql.run(
            """SELECT CASE outcome WHEN '' THEN
                coalesce((SELECT state FROM events WHERE id = event_pk), 'deleted')
                ELSE outcome END, count(*)
            FROM bulk_items WHERE run_id = :run_id AND outcome IS NOT NULL GROUP BY 1""",
            run_id=run_id,
        )
    )


def with_other_steps_owed(event_pks: Sequence[int], cause: str) -> set[int]:
    """Return the events with a step that has failed of `cause`, and another that is not done."""
    rows = sql.over(
        sql.ids(event_pks),
        f"SELECT event_pk, cause FROM steps WHERE event_pk {sql.among_given()} AND state <> 'done'",
    )
    return {pk for pk, its in rows if its == cause} & {pk for pk, its in rows if its != cause}


def busy_lanes(event_pks: Sequence[int], now: float) -> set[str]:
    """Return the lanes in which these events' steps are running or due. "" is the inbox."""
    rows = sql.over(
        sql.ids(event_pks),
        f"""SELECT name, due_at FROM steps WHERE event_pk {sql.among_given()}
        AND state IN ('pending', 'processing')
        UNION SELECT '', NULL FROM inbox WHERE event_pk {sql.among_given()}""",
    )
    return {name for name, due_at in rows if due_at is None or due_at <= now}


def outdated(unstarted_before: float, ended_before: float) -> Sequence[BulkRun]:
    unstarted = and_(BulkRun.started_at.is_(None), BulkRun.created_at < unstarted_before)
    old = or_(unstarted, BulkRun.finished_at < ended_before)
    return db.session.scalars(select(BulkRun).where(old, ~BulkRun.tidied).limit(100)).all()


def drop_items(run_id: int, limit: int) -> bool:
    """Return whether there were any."""
    return bool(
        sql.run(
            """DELETE FROM bulk_items WHERE run_id = :run_id AND event_pk IN
            (SELECT event_pk FROM bulk_items WHERE run_id = :run_id ORDER BY event_pk LIMIT :limit)
            RETURNING 1""",
            run_id=run_id,
            limit=limit,
        )
    )
