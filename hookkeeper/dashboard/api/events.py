from collections.abc import Sequence
from typing import Annotated

from flask import Blueprint, abort
from pydantic import AfterValidator, Field

from hookkeeper.dashboard.access import actor
from hookkeeper.dashboard.api.base import Input, Masked, Page, Paging, Reply, Time, endpoint, found
from hookkeeper.dashboard.api.selection import Selection
from hookkeeper.dashboard.veil import with_masked_reasons
from hookkeeper.masking import mask_text
from hookkeeper.operations.events import Action, act
from hookkeeper.store import event_lists
from hookkeeper.store.event_lists import EventRow

blueprint = Blueprint("events", __name__)


class EventQuery(Paging, Selection):
    pass


class Event(Reply):
    id: int = Field(description="Ours.")
    source: str
    event_id: str = Field(description="The provider's.")
    type: str
    state: str
    cause: Annotated[str | None, AfterValidator(lambda id: id or None)] = Field(
        description="The id of its failure group."
    )
    reason: Masked | None = Field(
        description="Why it is held, unusable or dead-lettered by a person."
    )
    received_at: Time
    created_at: Time | None
    changed_at: Time
    backfilled: bool
    size: int
    account: Masked | None
    api_version: str | None
    object_type: str | None
    object_id: Masked | None
    amount: int | None = Field(description="In the currency's ISO 4217 minor units.")
    currency: str | None

    @staticmethod
    def all_of(rows: Sequence[EventRow]) -> "list[Event]":
        return [Event.model_validate(row) for row in with_masked_reasons(rows)]


class EventPage(Page[Event]):
    looked_back_to: Time | None = Field(
        description="Set if a search stopped early. `next` goes on looking."
    )


class Count(Reply):
    number: int
    exact: bool = Field(description="If not, there are at least that many.")


class EventCounts(Reply):
    states: dict[str, Count] | None = Field(description="Null if only a scan could tell.")


class Replay(Input):
    reason: str | None = None
    again: bool = Field(False, description="Also repeat the steps that succeeded.")


class Reason(Input):
    reason: str = Field(min_length=1)


class OptionalReason(Input):
    reason: str | None = None


@blueprint.get("/events")
@endpoint("viewer")
def list_events(query: EventQuery) -> EventPage:
    """Find events, newest first."""
    rows, cursor, looked_back_to = query.as_filter().page(query.limit, query.cursor)
    return EventPage(items=Event.all_of(rows), next=cursor, looked_back_to=looked_back_to)


@blueprint.get("/events/counts")
@endpoint("viewer")
def count_events(query: Selection) -> EventCounts:
    """Count the events that match, in every state."""
    return EventCounts.model_validate({"states": query.as_filter().counts()})


@blueprint.post("/events/<int:id>/replay")
@endpoint("operator", errors=(409,))
def replay_event(id: int, body: Replay) -> Event:
    """Run the steps that never succeeded, and those that newly match."""
    return _act("replay", id, body.reason, again=body.again)


@blueprint.post("/events/<int:id>/dead-letter")
@endpoint("operator", errors=(409,))
def dead_letter_event(id: int, body: Reason) -> Event:
    """Stop its steps, and put it with the dead letters."""
    return _act("dead-letter", id, body.reason)


@blueprint.post("/events/<int:id>/discard")
@endpoint("operator", errors=(409,))
def discard_event(id: int, body: Reason) -> Event:
    """Close it without running anything more."""
    return _act("discard", id, body.reason)


@blueprint.post("/events/<int:id>/undo-discard")
@endpoint("operator", errors=(409,))
def undo_discard(id: int, body: OptionalReason) -> Event:
    """Put a discarded event back as it was."""
    return _act("undo-discard", id, body.reason)


@blueprint.post("/events/<int:id>/release")
@endpoint("admin", errors=(409,))
def release_event(id: int, body: Reason) -> Event:
    """Let a held event be acted on."""
    return _act("release", id, body.reason)


def row_of(pk: int) -> EventRow:
    return found(event_lists.rows([pk]).get(pk), "event")


def _act(action: Action, pk: int, reason: str | None, *, again: bool = False) -> Event:
    if refusal := act(action, [pk], actor(), reason, again=again).get(pk):
        abort(409, mask_text(refusal))
    return Event.all_of([row_of(pk)])[0]
