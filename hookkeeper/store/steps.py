"""A worker's transitions of steps: create, claim, renew and finish. The caller commits."""

from collections.abc import Sequence
from typing import NamedTuple

from hookkeeper.store import events, sql
from hookkeeper.store.events import Changing

_LOOKAHEAD = 5000
"""How far a claim looks past steps whose object is busy."""


class NewStep(NamedTuple):
    event_pk: int
    name: str
    mutex: int


class _Waiting(NamedTuple):
    event_pk: int
    name: str
    mutex: int
    due_at: float


class _Started(NamedTuple):
    event_pk: int
    name: str
    mutex: int
    worker: str
    until: float


class Claim(NamedTuple):
    event_pk: int
    name: str
    token: int
    failures: int
    crashes: int
    cause: str


class Result(NamedTuple):
    event_pk: int
    name: str
    token: int
    state: str
    due_at: float | None
    failures: int
    crashes: int
    cause: str


class NewAttempt(NamedTuple):
    event_pk: int
    step: str
    token: int
    started_at: float
    duration: float | None
    outcome: str
    error_class: str | None = None
    error: str | None = None
    traceback: str | None = None
    place: str | None = None
    status: int | None = None
    reply: str | None = None
    effects: str | None = None


class Due(NamedTuple):
    event_pk: int
    mutex: int
    crashes: int


class _Lease(NamedTuple):
    event_pk: int
    name: str
    token: int
    until: float


class _Taking(NamedTuple):
    event_pk: int
    name: str
    worker: str
    until: float


_RETURN_CLAIM = f"RETURNING {', '.join(f'steps.{name}' for name in Claim._fields)}"
_SAME_STEP = "steps.event_pk = given.event_pk AND steps.name = given.name"
_STILL_OWNED = f"{_SAME_STEP} AND steps.token = given.token AND steps.state = 'processing'"
_OBJECT_IS_FREE = "mutex NOT IN (SELECT mutex FROM steps WHERE lease_until IS NOT NULL)"


def create(steps: Sequence[NewStep], now: float) -> None:
    sql.over(
        [(*step, now) for step in steps],
        """INSERT INTO steps (event_pk, name, mutex, due_at, state)
        SELECT *, 'pending' FROM given WHERE true ON CONFLICT DO NOTHING""",
        _Waiting,
    )


def create_claimed(steps: Sequence[NewStep], worker: str, until: float) -> list[Claim]:
    """Create one lane's steps as running, apart from those that exist or whose object is busy."""
    rows = sql.over(
        [(*step, worker, until) for step in steps],
        f"""INSERT INTO steps (event_pk, name, mutex, worker, lease_until, state, token)
        SELECT *, 'processing', 1 FROM given WHERE {_OBJECT_IS_FREE}
        ON CONFLICT DO NOTHING RETURNING event_pk""",
        _Started,
    )
    created = {event_pk for (event_pk,) in rows}
    return [Claim(pk, name, 1, 0, 0, "") for pk, name, _mutex in steps if pk in created]


def due(name: str, now: float, limit: int, *, newest: bool = False) -> list[Due]:
    """Return the longest-waiting steps whose object is not being worked on."""
    order = "due_at DESC, event_pk DESC" if newest else "due_at, event_pk"
    rows = sql.run(
        f"""SELECT event_pk, mutex, crashes FROM (
            SELECT event_pk, mutex, crashes FROM steps WHERE name = :name AND due_at <= :now
            ORDER BY {order} LIMIT {_LOOKAHEAD}
        ) waiting
        WHERE {_OBJECT_IS_FREE}
        LIMIT :limit + 0""",
        name=name,
        now=now,
        limit=limit,
    )
    return [Due(*row) for row in rows]


def claim(
    changing: Changing, name: str, event_pks: Sequence[int], worker: str, until: float
) -> list[Claim]:
    """Claim, in order, those that still wait and whose bodies fit in memory together."""
    changing.lock(event_pks)
    sizes = [changing.locked[pk].size for pk in event_pks]
    rows = sql.over(
        [_Taking(pk, name, worker, until) for pk in event_pks[: events.fitting_in_memory(sizes)]],
        f"""UPDATE steps SET state = 'processing', due_at = NULL, lease_until = given.until,
            worker = given.worker, token = token + 1
        FROM given WHERE {_SAME_STEP} AND steps.state IN ('pending', 'retrying') {_RETURN_CLAIM}""",
    )
    claims = {row[0]: Claim(*row) for row in rows}
    changing.changed.update(claims)
    return [claims[pk] for pk in event_pks if pk in claims]


def renew(claims: Sequence[Claim], until: float) -> int:
    """Return how many of the claims still hold."""
    events.lock(claim.event_pk for claim in claims)
    leases = [_Lease(*claim[:3], until) for claim in claims]
    update = f"UPDATE steps SET lease_until = given.until FROM given WHERE {_STILL_OWNED}"
    return len(sql.over(leases, f"{update} RETURNING 1"))


def finish(results: Sequence[Result]) -> set[tuple[int, str]]:
    """Return the steps that were still their claimant's to finish. The events must be locked."""
    rows = sql.over(
        results,
        f"""UPDATE steps SET state = given.state, due_at = given.due_at, lease_until = NULL,
            worker = NULL, failures = given.failures, crashes = given.crashes, cause = given.cause
        FROM given WHERE {_STILL_OWNED} RETURNING steps.event_pk, steps.name""",
    )
    return {(event_pk, name) for event_pk, name in rows}


def note_attempts(attempts: Sequence[NewAttempt]) -> None:
    sql.insert("attempts", attempts)


def running() -> list[tuple[str, str]]:
    """Return the name and the worker of each step that is running."""
    rows = sql.run("SELECT name, worker FROM steps WHERE lease_until IS NOT NULL")
    return [(name, worker) for name, worker in rows]


def expired(now: float) -> list[Claim]:
    columns = ", ".join(Claim._fields)
    rows = sql.run(f"SELECT {columns} FROM steps WHERE lease_until < :now", now=now)
    return [Claim(*row) for row in rows]
