"""Groups failures by cause."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select, update

from hookkeeper import clock
from hookkeeper.store import counters, sql
from hookkeeper.store.database import current_transaction, db
from hookkeeper.store.states import MANUAL, UNUSABLE
from hookkeeper.store.tables.desk import Cause as StoredCause

GROUPS_PER_KIND = 20
"""Of one step and exception, in `RECENT_SECONDS`. Each group costs every page a little."""
RECENT_SECONDS = 30 * 86400


class Cause(NamedTuple):
    id: str
    step: str
    error_class: str
    message: str


UNUSABLE_CONTENT = Cause(UNUSABLE, "", "", "The content cannot be used.")
BY_A_PERSON = Cause(MANUAL, "", "", "Dead-lettered by a person.")


class _Id(NamedTuple):
    id: str


class _Sighting(NamedTuple):
    id: str
    step: str
    error_class: str
    message: str
    first_seen: float
    opened_at: float
    last_seen: float
    sample_event_pk: int


class _Failure(NamedTuple):
    event_pk: int
    at: float


def has_room_for(cause: Cause) -> bool:
    """Within one transaction, a cause always gets the same answer."""
    owner, kinds = db.session.info.get("causes", (None, {}))
    if owner is not current_transaction():
        db.session.info["causes"] = (current_transaction(), kinds := {})
    if cause[1:3] not in kinds:
        rows = sql.run(
            """SELECT id FROM causes
            WHERE step = :step AND error_class = :error_class AND last_seen > :since""",
            step=cause.step,
            error_class=cause.error_class,
            since=clock.now() - RECENT_SECONDS,
        )
        kinds[cause[1:3]] = {id for (id,) in rows}
    known = kinds[cause[1:3]]
    if len(known) < GROUPS_PER_KIND:
        known.add(cause.id)
    return cause.id in known


def note(failures: Iterable[tuple[Cause, str, int]]) -> None:
    """Count failures, each given with its source and event, and reopen resolved groups."""
    now, latest, failed = clock.now(), {}, set()
    for cause, source, event_pk in failures:
        latest[cause.id] = _Sighting(*cause, now, now, now, event_pk)
        failed.add(_Failure(event_pk, now))
        counters.changes().tallies.update([("failed", source), (f"cause:{cause.id}", source)])
    sql.insert("failures", sorted(failed), "ON CONFLICT DO NOTHING")
    sql.insert(
        "causes",
        sorted(latest.values()),
        """ON CONFLICT (id) DO UPDATE SET
        last_seen = excluded.last_seen, sample_event_pk = excluded.sample_event_pk,
        state = CASE causes.state WHEN 'resolved' THEN 'open' ELSE causes.state END,
        opened_at = CASE causes.state
            WHEN 'resolved' THEN excluded.opened_at ELSE causes.opened_at END""",
    )


def most_pressing(failures: Mapping[int, set[str]]) -> dict[int, str]:
    """Pick each event's group from those of its steps, so that no known failure hides a new one."""
    rivals = {(id,) for ids in failures.values() if len(ids) > 1 for id in ids}
    query = "SELECT id, state = 'open', opened_at FROM given JOIN causes USING (id)"
    ranks = {id: rank for id, *rank in sql.over(list(rivals), query, _Id)}
    return {
        pk: max(ids, key=lambda id: (id == MANUAL, ranks.get(id, []), id))
        for pk, ids in failures.items()
    }


def events_with_others(id: str) -> list[int]:
    """Return the group's events in which some step has failed for another cause."""
    rows = sql.run(
        """SELECT id FROM (
            SELECT DISTINCT state, source, type, cause FROM event_counts
            WHERE state IN ('dead', 'retrying') AND cause = :id
        ) groups JOIN events USING (state, source, type, cause)
        WHERE (SELECT min(name) FROM steps WHERE event_pk = id AND cause NOT IN ('', :id)) > ''""",
        id=id,
    )
    return [pk for (pk,) in rows]


def acknowledged(last_seen_before: float) -> set[str]:
    query = "SELECT id FROM causes WHERE state = 'acknowledged' AND last_seen < :before"
    return {id for (id,) in sql.run(query, before=last_seen_before)}


def named(ids: Iterable[str]) -> dict[str, StoredCause]:
    query = select(StoredCause).where(StoredCause.id.in_(sorted(set(ids))))
    return {cause.id: cause for cause in db.session.scalars(query)}


def latest(limit: int) -> Sequence[StoredCause]:
    query = select(StoredCause).order_by(StoredCause.last_seen.desc()).limit(limit)
    return db.session.scalars(query).all()


def change(id: str, **values: str | None) -> None:
    db.session.execute(update(StoredCause).filter_by(id=id).values(**values))


def forget_failures(before: float, limit: int) -> None:
    sql.run(
        """DELETE FROM failures WHERE (event_pk, at) IN
        (SELECT event_pk, at FROM failures WHERE at < :before ORDER BY at LIMIT :limit)""",
        before=before,
        limit=limit,
    )
