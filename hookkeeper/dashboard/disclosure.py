"""Gives out what events and records hold. Whatever is given unmasked is audited first."""

from contextlib import suppress
from typing import Any

from flask import Response, abort

from hookkeeper.dashboard import tree
from hookkeeper.dashboard.access import actor
from hookkeeper.processing.event import Event
from hookkeeper.store import audit, events
from hookkeeper.store.database import transaction
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.records import RecordState

_EXACT_UP_TO_BYTES = 2_000_000


def exact_payload(event: Event) -> Any:
    """Numbers keep their text, as `tree.Number`."""
    if len(event.body) <= _EXACT_UP_TO_BYTES:
        with suppress(ValueError):  # A form, say, which its provider has decoded.
            return tree.exact(event.body)
    return event.payload


def note_reveal(row: EventRow) -> None:
    with transaction():
        audit.record_for(actor(), "reveal", [row], None)


def note_record_reveal(record: RecordState) -> None:
    with transaction():
        detail = f"The {record.type} record of {record.source}."
        audit.record(actor(), "reveal", record.object_id, detail)


def download(row: EventRow) -> Response:
    if (body := events.load([row.id])[row.id].body) is None:
        abort(410, "Its payload has been erased.")
    with transaction():
        audit.record_for(actor(), "download", [row], None)
    response = Response(body, mimetype="application/octet-stream")
    response.headers.set("Content-Disposition", "attachment", filename=f"event-{row.id}.txt")
    return response
