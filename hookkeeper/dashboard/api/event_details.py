"""One event: what it carried, and what has happened to it."""

from typing import Any, Literal, TypeVar

from flask import Blueprint, Response
from pydantic import Field

from hookkeeper.dashboard import contents, disclosure
from hookkeeper.dashboard.api.audit import AuditEntry
from hookkeeper.dashboard.api.base import Reply, Time, endpoint
from hookkeeper.dashboard.api.events import Event, row_of
from hookkeeper.dashboard.api.showing import Reveal, as_json
from hookkeeper.dashboard.veil import Veil, typed
from hookkeeper.operations import superseded
from hookkeeper.store import history

blueprint = Blueprint("event_details", __name__)

Shown = TypeVar("Shown", bound=Reply)


class EventStep(Reply):
    name: str
    state: str
    due_at: Time | None
    failures: int


class Attempt(Reply):
    step: str
    started_at: Time
    duration: float | None = Field(description="In seconds.")
    outcome: str
    error_class: str | None
    error: str | None
    traceback: str | None
    status: int | None = Field(description="A destination's HTTP status.")
    reply: str | None


class Effect(Reply):
    kind: Literal["ledger", "once", "once_in"]
    action: str
    reference: str
    amount: int | None
    currency: str | None
    skipped: bool = Field(description="Whether it had been done already.")
    done_by: int | None = Field(description="If skipped, our id of the event that did it.")


class EventDetails(Event):
    duplicates: int
    superseded: bool
    steps: list[EventStep]
    attempts: list[Attempt]
    effects: list[Effect]
    audit: list[AuditEntry]
    erased: bool
    headers: dict[str, str]
    payload: Any = Field(description="Null if it has been erased or cannot be read.")
    payload_is_cut: bool = Field(description="Whether it was too large to be all here.")


@blueprint.get("/events/<int:id>")
@endpoint("viewer")
def read_event(id: int, query: Reveal) -> EventDetails:
    """Read an event with its payload, steps, attempts and effects."""
    row = row_of(id)
    if query.may_reveal():
        disclosure.note_reveal(row)
    held, past = contents.of_event(row, lifted=query.reveal), history.of(id)
    veil = held.veil
    return EventDetails(
        **dict(Event.model_validate(row._replace(reason=veil.reason(row)))),
        duplicates=past.duplicates.count if past.duplicates else 0,
        superseded=superseded.at_a_glance(row),
        steps=[EventStep.model_validate(step) for step in past.steps],
        attempts=[
            _veiled(Attempt.model_validate(attempt), veil, "error", "traceback", "reply")
            for attempt in past.attempts
        ],
        effects=[
            _veiled(Effect.model_validate(note), veil, "reference")
            for note in history.effects_of([id]).get(id, [])
        ],
        audit=[
            AuditEntry.model_validate(entry).model_copy(
                update={"detail": typed(entry.detail and veil.label(entry.detail))}
            )
            for entry in past.audit
        ],
        erased=held.erased,
        headers=held.headers,
        payload=as_json(held.data),
        payload_is_cut=held.is_cut,
    )


@blueprint.get("/events/<int:id>/body")
@endpoint("operator", errors=(410,), media_type="application/octet-stream")
def download_body(id: int) -> Response:
    """Return the bytes as they were received. This is audited."""
    return disclosure.download(row_of(id))


def _veiled(reply: Shown, veil: Veil, *fields: str) -> Shown:
    texts = {name: veil.text(text) for name, text in reply if name in fields and text}
    return reply.model_copy(update=texts)
