"""A lane is all the steps of one name: one handler's, or one destination's."""

from typing import NamedTuple

from hookkeeper.store import sql
from hookkeeper.store.database import take_turns

INBOX = ""
"""Stands among the due lanes for events that wait to be taken up."""
EVERY = "*"
"""While this is paused, so is each lane that has no state of its own."""


class LaneState(NamedTuple):
    name: str
    paused: bool = False
    failures: int = 0
    open_until: float | None = None
    next_at: float = 0


# Hops from one name to the next in the index, so a long queue costs no more than a short one.
_WAITING = """
    WITH RECURSIVE names(name) AS (
        SELECT min(name) FROM steps WHERE due_at IS NOT NULL
        UNION ALL
        SELECT (SELECT min(name) FROM steps WHERE due_at IS NOT NULL AND name > names.name)
        FROM names WHERE name IS NOT NULL
    ), waiting(name, due_at) AS (
        SELECT name, (SELECT min(due_at) FROM steps WHERE due_at IS NOT NULL AND name = names.name)
        FROM names WHERE name IS NOT NULL
    )"""


def waiting() -> dict[str, float]:
    """Return the earliest due time in each lane that has a step waiting."""
    return dict(sql.run(f"{_WAITING} SELECT * FROM waiting"))


def due(now: float) -> set[str]:
    """Return the lanes in which something could start now."""
    rows = sql.run(
        f"""{_WAITING}
        SELECT waiting.name FROM waiting
        LEFT JOIN lanes own ON own.name = waiting.name
        LEFT JOIN lanes every_lane ON every_lane.name = '{EVERY}'
        WHERE due_at <= :now AND NOT coalesce(own.paused, every_lane.paused, false)
            AND coalesce(own.open_until, 0) <= :now AND coalesce(own.next_at, 0) <= :now
        UNION ALL SELECT '' WHERE (SELECT min(event_pk) FROM inbox) IS NOT NULL""",
        now=now,
    )
    return {name for (name,) in rows}


def is_clear(name: str, now: float) -> bool:
    """Whether a new step of a handler may start at once: it is not paused, and none is due."""
    [(blocked,)] = sql.run(
        f"""SELECT coalesce(
            (SELECT paused FROM lanes WHERE name = :name),
            (SELECT paused FROM lanes WHERE name = '{EVERY}'),
            false
        ) OR (SELECT min(due_at) FROM steps WHERE due_at IS NOT NULL AND name = :name) <= :now""",
        name=name,
        now=now,
    )
    return not blocked


def next_due_at() -> float | None:
    """Return when something can next start, in any lane that is not paused."""
    known = states()
    lanes = [(known[name], due_at) for name, due_at in waiting().items()]
    times = (max(at, lane.open_until or 0, lane.next_at) for lane, at in lanes if not lane.paused)
    return min(times, default=None)


class _States(dict[str, LaneState]):
    def __missing__(self, name: str) -> LaneState:
        return LaneState(name, paused=EVERY in self and self[EVERY].paused)


def states() -> dict[str, LaneState]:
    """Any name can be looked up. Call `take_turn` first in order to change a state."""
    rows = sql.run(f"SELECT {', '.join(LaneState._fields)} FROM lanes")
    return _States({row[0]: LaneState(*row)._replace(paused=bool(row[1])) for row in rows})


def set_paused(name: str, paused: bool) -> None:
    """Also closes the lane's circuit."""
    take_turn()
    known = states()
    for lane in {name, *known} if name == EVERY else {name}:
        save(known[lane]._replace(paused=paused, failures=0, open_until=None))


def take_turn() -> None:
    """Claims and changes to lanes go one at a time, which makes their limits exact."""
    take_turns("lanes")


def save(lane: LaneState) -> None:
    sql.insert(
        "lanes",
        [lane],
        """ON CONFLICT (name) DO UPDATE SET paused = excluded.paused, failures = excluded.failures,
        open_until = excluded.open_until, next_at = excluded.next_at""",
    )
