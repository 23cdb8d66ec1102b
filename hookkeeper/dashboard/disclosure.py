"""Audits each look at unmasked data, before it is given."""

from flask import Response, abort

from hookkeeper.dashboard.access import actor
from hookkeeper.masking import mask_text
from hookkeeper.store import audit, events
from hookkeeper.store.database import transaction
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.tables.records import Record


def note_reveal(row: EventRow) -> None:
    with transaction():
        audit.record_for(actor(), "reveal", [row], None)


def note_record_reveal(record: Record) -> None:
    with transaction():
        detail = f"The {record.type} record of {record.source}."
        audit.record(actor(), "reveal", mask_text(record.object_id), detail)


def download(row: EventRow) -> Response:
    if (body := events.load([row.id])[row.id].body) is None:
        abort(410, "Its payload has been erased.")
    with transaction():
        audit.record_for(actor(), "download", [row], None)
    response = Response(body, mimetype="application/octet-stream")
    response.headers.set("Content-Disposition", "attachment", filename=f"event-{row.id}.txt")
    return response
