"""Replay, dead-letter, discard and release."""

from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from hookkeeper.errors import UserError
from hookkeeper.store import audit, causes, events, interventions
from hookkeeper.store.database import transaction
from hookkeeper.store.interventions import Refusals
from hookkeeper.store.states import DEAD, DISCARDED, EVENT_STATES, HELD, UNFINISHED
from hookkeeper.text import clean

Action = Literal["replay", "dead-letter", "discard", "release", "undo-discard"]
ACTIONS: tuple[Action, ...] = get_args(Action)
NEED_A_REASON = ("dead-letter", "discard", "release")

_OPEN = frozenset(EVENT_STATES) - {HELD, DISCARDED}
APPLIES_TO: dict[Action, frozenset[str]] = {
    "replay": _OPEN,
    "dead-letter": _OPEN,
    "discard": _OPEN | {HELD},
    "release": frozenset({HELD}),
    "undo-discard": frozenset({DISCARDED}),
}
"""The states in which an action is worth offering. It can still be refused."""


def act(
    action: Action,
    event_pks: Iterable[int],
    actor: str,
    reason: str | None = None,
    *,
    again: bool = False,
    only_in: Mapping[int, str] | None = None,
    audit_mark: int | None = None,
) -> Refusals:
    """Return, for each event that exists, None or why it was left alone.

    An event has moved on, and is left alone, if it has come to rest in another state than
    `only_in` gives, or a person has changed it since `audit_mark`.
    """
    reason = checked_reason(action, reason)
    with transaction():
        locked = events.lock_up_to_date(event_pks)
        moved_on = {pk for pk, e in locked.items() if only_in and _moved_on(only_in[pk], e.state)}
        if audit_mark is not None:
            moved_on |= audit.changed_since(audit_mark, locked)
        locked = {pk: event for pk, event in locked.items() if pk not in moved_on}
        match action:
            case "replay":
                refusals = interventions.replay(locked, again=again)
            case "dead-letter":
                refusals = interventions.dead_letter(locked, reason)
            case "discard":
                refusals = interventions.discard(locked)
            case "release":
                refusals = interventions.release(locked)
            case "undo-discard":
                refusals = interventions.undo_discard(locked)
        changed = [locked[pk] for pk, refusal in refusals.items() if refusal is None]
        if action == "dead-letter":
            causes.note((causes.BY_A_PERSON, event.source, event.id) for event in changed)
        audit.record_for(
            actor, "replay-again" if again and action == "replay" else action, changed, reason
        )
    return refusals | dict.fromkeys(moved_on, "It has been dealt with meanwhile.")


def checked_reason(action: str, reason: str | None) -> str:
    reason = clean((reason or "").strip(), 1000)
    if not reason and action in NEED_A_REASON:
        raise UserError("Give a reason.")
    return reason


def _moved_on(then: str, now: str) -> bool:
    """An event that was under way and has only failed further still needs dealing with."""
    return now != then and not (then in UNFINISHED and now in (*UNFINISHED, DEAD))
