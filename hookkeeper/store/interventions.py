"""A person's transitions of events. Each returns, per event, None or why it was left alone.

A running attempt wins over a person: only its result says whether the step had its effect.
The caller locks the events and commits.
"""

from collections.abc import Callable
from typing import NamedTuple

from hookkeeper import clock
from hookkeeper.store import events, inbox, sql
from hookkeeper.store.events import Locked, Move
from hookkeeper.store.states import DEAD, DISCARDED, HELD, MANUAL, PROCESSING, UNFINISHED, UNUSABLE

Refusals = dict[int, str | None]

_STOPPED = f"cause = '{MANUAL}'"
_RUNNING = "A worker is running it now. Try again when that attempt has ended."
_IS_HELD = "It is held. An admin can release it."
_IS_DISCARDED = "It was discarded. Undo that first."
_ERASED = "Its payload has been erased."


class _At(NamedTuple):
    id: int
    at: float


def replay(locked: dict[int, Locked], *, again: bool) -> Refusals:
    """Queue the steps that never succeeded. Taking the event up adds those that newly match."""
    erased = _erased(locked)

    def refusal(event: Locked) -> str | None:
        if event.id in erased:
            return _ERASED
        if event.cause == UNUSABLE and event.state == DEAD:
            return f"Its content cannot be used. {event.reason}"
        if again and event.state == PROCESSING:
            return _RUNNING
        return {HELD: _IS_HELD, DISCARDED: _IS_DISCARDED}.get(event.state)

    refusals, chosen = _choose(locked, refusal)
    _queue(chosen, "state <> 'processing'" if again else "state NOT IN ('processing', 'done')")
    return refusals


def release(locked: dict[int, Locked]) -> Refusals:
    refusals, chosen = _revivable(locked, HELD)
    _queue(chosen, _STOPPED)
    return refusals


def dead_letter(locked: dict[int, Locked], reason: str) -> Refusals:
    erased = _erased(locked)

    def refusal(event: Locked) -> str | None:
        if event.id in erased:
            return _ERASED
        if event.state == DEAD and event.cause in (MANUAL, UNUSABLE):
            return "It is already a dead letter."
        return {PROCESSING: _RUNNING, HELD: _IS_HELD, DISCARDED: _IS_DISCARDED}.get(event.state)

    refusals, chosen = _choose(locked, refusal)
    _stop_steps(chosen)
    events.move(locked, [Move(pk, DEAD, MANUAL, reason) for pk in chosen])
    return refusals


def discard(locked: dict[int, Locked]) -> Refusals:
    """The event keeps the reason that it was held or dead for. The audit log has the person's."""
    refusals, chosen = _choose(
        locked,
        lambda event: {PROCESSING: _RUNNING, DISCARDED: "It is already discarded."}.get(
            event.state
        ),
    )
    _stop_steps(chosen)
    events.move(
        locked, [Move(e.id, DISCARDED, e.cause, e.reason, e.state) for e in chosen.values()]
    )
    return refusals


def undo_discard(locked: dict[int, Locked]) -> Refusals:
    refusals, chosen = _revivable(locked, DISCARDED)
    query = f"SELECT event_pk FROM steps WHERE event_pk {sql.among_given()} AND {_STOPPED}"
    stopped = {pk for (pk,) in sql.over(sql.ids(chosen), query)}
    resumed = {
        pk: event
        for pk, event in chosen.items()
        if event.discarded_from in UNFINISHED or (pk in stopped and event.cause != MANUAL)
    }
    _queue(resumed, _STOPPED)
    events.move(
        locked,
        [
            Move(pk, event.discarded_from or DEAD, event.cause, event.reason)
            for pk, event in chosen.items()
            if pk not in resumed
        ],
    )
    return refusals


def _choose(
    locked: dict[int, Locked], refusal: Callable[[Locked], str | None]
) -> tuple[Refusals, dict[int, Locked]]:
    refusals = {pk: refusal(event) for pk, event in locked.items()}
    return refusals, {pk: event for pk, event in locked.items() if refusals[pk] is None}


def _revivable(locked: dict[int, Locked], state: str) -> tuple[Refusals, dict[int, Locked]]:
    erased = _erased(locked)

    def refusal(event: Locked) -> str | None:
        if event.state != state:
            return f"It is not {state}."
        return _ERASED if event.id in erased else None

    return _choose(locked, refusal)


def _erased(locked: dict[int, Locked]) -> set[int]:
    query = "SELECT id FROM given WHERE NOT EXISTS (SELECT 1 FROM payloads WHERE event_pk = id)"
    return {pk for (pk,) in sql.over(sql.ids(locked), query)}


def _queue(chosen: dict[int, Locked], which_steps: str) -> None:
    now = clock.now()
    sql.over(
        [_At(pk, now) for pk in chosen],
        f"""UPDATE steps SET state = 'pending', due_at = at, failures = 0, crashes = 0, cause = ''
        FROM given WHERE event_pk = id AND {which_steps}""",
    )
    inbox.add(chosen)
    events.follow_steps(chosen)


def _stop_steps(chosen: dict[int, Locked]) -> None:
    sql.over(
        sql.ids(chosen),
        f"""UPDATE steps SET state = 'dead', due_at = NULL, cause = '{MANUAL}'
        WHERE event_pk IN (SELECT id FROM given) AND state IN ('pending', 'retrying')""",
    )
