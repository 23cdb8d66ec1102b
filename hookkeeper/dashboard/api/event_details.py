"""One event: what it carried, and what has happened to it."""

from typing import Any, Literal, TypeVar

import msgspec
from flask import Blueprint, Response
from pydantic import Field

from hookkeeper.dashboard import disclosure, tree
from hookkeeper.dashboard.api.audit import AuditEntry
from hookkeeper.dashboard.api.base import Reply, Time, endpoint
from hookkeeper.dashboard.api.events import Event, row_of
from hookkeeper.dashboard.api.showing import Reveal, as_json
from hookkeeper.dashboard.veil import Veil
from hookkeeper.operations import payloads, superseded
from hookkeeper.store import events, history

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
    stored, past = events.load([id])[id], history.of(id)
    event = payloads.readable(stored)
    veil = query.veil(row)
    if query.reveal:
        disclosure.note_reveal(row)
    payload, is_cut = tree.shortened(disclosure.exact_payload(event) if event else None)
    return EventDetails(
        **dict(_veiled(Event.model_validate(row), veil, "reason")),
        duplicates=past.duplicates.count if past.duplicates else 0,
        superseded=bool(superseded.among([row])),
        steps=[EventStep.model_validate(step) for step in past.steps],
        attempts=[
            _veiled(Attempt.model_validate(attempt), veil, "error", "traceback", "reply")
            for attempt in past.attempts
        ],
        effects=[
            _veiled(Effect.model_validate(note), veil, "reference")
            for note in history.effects_of([id]).get(id, [])
        ],
        audit=[_veiled(AuditEntry.model_validate(entry), veil, "detail") for entry in past.audit],
        erased=stored.body is None,
        headers=veil.data(msgspec.json.decode(stored.headers or "{}")),
        payload=as_json(veil.data(payload)),
        payload_is_cut=is_cut,
    )


@blueprint.get("/events/<int:id>/body")
@endpoint("operator", errors=(410,), media_type="application/octet-stream")
def download_body(id: int) -> Response:
    """Return the bytes as they were received. This is audited."""
    return disclosure.download(row_of(id))


def _veiled(reply: Shown, veil: Veil, *fields: str) -> Shown:
    texts = {name: veil.text(text) for name, text in reply if name in fields and text}
    return reply.model_copy(update=texts)
