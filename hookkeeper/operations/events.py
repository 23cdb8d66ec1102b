"""Replay, dead-letter, discard and release."""

from collections.abc import Iterable, Mapping
from typing import Literal

from hookkeeper.errors import UserError
from hookkeeper.store import audit, causes, events, interventions
from hookkeeper.store.database import transaction
from hookkeeper.store.interventions import Refusals
from hookkeeper.text import clean

Action = Literal["replay", "dead-letter", "discard", "release", "undo-discard"]


def act(
    action: Action,
    event_pks: Iterable[int],
    actor: str,
    reason: str | None = None,
    *,
    again: bool = False,
    only_in: Mapping[int, str] | None = None,
) -> Refusals:
    """Return, for each event that exists, None or why it was left alone.

    With `only_in`, an event is left alone unless it is still in the state given for it.
    """
    reason = clean((reason or "").strip(), 1000)
    if not reason and action in ("dead-letter", "discard", "release"):
        raise UserError("Give a reason.")
    with transaction():
        locked = events.lock(event_pks)
        moved_on = {pk for pk, event in locked.items() if only_in and only_in[pk] != event.state}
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
        audit.record_for(actor, f"{action}-again" if again else action, changed, reason)
    return refusals | dict.fromkeys(moved_on, "It has been dealt with meanwhile.")
