"""Records: the newest known state of each of the providers' objects."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from flask import Blueprint, Response, abort, render_template

from hookkeeper.dashboard import forms, provider_links, tree
from hookkeeper.dashboard.access import actor, requires
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.dashboard.templating import iso
from hookkeeper.dashboard.veil import Veil
from hookkeeper.masking import mask_text
from hookkeeper.operations import payloads
from hookkeeper.operations.event_filter import LOOK_AT
from hookkeeper.processing.event import Event
from hookkeeper.store import audit, browsing, event_lists, records, terms
from hookkeeper.store.database import transaction
from hookkeeper.store.event_lists import START, EventRow
from hookkeeper.store.records import RecordKey, RecordState
from hookkeeper.store.states import HELD

blueprint = Blueprint("records", __name__, url_prefix="/records")

_FILTERS = ("q", "source", "type", "tied")
_RECORD = "/<source>/<type>/<path:object_id>"


class Version(NamedTuple):
    event: EventRow
    changes: list[tuple[str, Any, Any]] | None = None
    """Each path, with its old and new value. None if there is nothing to compare with."""
    has_state: bool = False


@blueprint.get("")
@requires("viewer")
def index() -> str:
    page = browsing.records(forms.PAGE_SIZE, forms.before(), **forms.filters(*_FILTERS))
    latest = event_lists.rows(record.event_pk for record in page.rows if record.event_pk)
    return render_template(
        "records/index.html", page=page, latest=latest, types=browsing.record_types()
    )


@blueprint.get("/export")
@requires("viewer")
def export() -> Response:
    rows = (
        (
            r.source,
            r.type,
            mask_text(r.object_id),
            r.status,
            r.deleted,
            bool(r.rivals),
            iso(r.updated_at),
        )
        for r in browsing.everything(partial(browsing.records, **forms.filters(*_FILTERS)))
    )
    return csv_response(
        "records", ["source", "type", "id", "status", "deleted", "tied", "updated_at"], rows
    )


@blueprint.get(_RECORD)
@requires("viewer")
def show(source: str, type: str, object_id: str) -> str:
    return _page(_record(RecordKey(source, type, object_id)), revealed=False)


@blueprint.post(_RECORD)
@requires("operator")
def reveal(source: str, type: str, object_id: str) -> str:
    record = _record(RecordKey(source, type, object_id))
    with transaction():
        audit.record(actor(), "reveal", object_id, f"The {type} record of {source}.")
    return _page(record, revealed=True)


def _record(key: RecordKey) -> RecordState:
    if (record := records.read([key]).get(key)) is None:
        abort(404, "There is no such record. Search for its id to see the events that mention it.")
    return record


def _page(record: RecordState, *, revealed: bool) -> str:
    data, is_cut = tree.shortened(record.data and tree.exact(record.data))
    veil = Veil(lifted=revealed)
    mentions = terms.mentions([record.object_id], forms.before() or START.id, LOOK_AT)
    about = [
        row
        for _, row in sorted(event_lists.rows(mentions).items(), reverse=True)
        if (row.source, row.object_type, row.object_id) == record.key
    ]
    next_cursor = mentions[-1] if len(mentions) == LOOK_AT else None
    if about[forms.PAGE_SIZE :]:
        next_cursor = about[forms.PAGE_SIZE - 1].id
    # One more than is shown, for the oldest on the page to be compared with.
    versions = _versions(about[: forms.PAGE_SIZE + 1], record, veil)
    return render_template(
        "records/show.html",
        record=record,
        rivals=record.rivals and tree.exact(record.rivals.encode()),
        data=data,
        is_cut=is_cut,
        veil=veil,
        versions=[v for v in reversed(versions) if v.event in about[: forms.PAGE_SIZE]],
        next_cursor=next_cursor,
        at_provider=provider_links.page_of(*record.key, record.account),
    )


def _versions(rows: Sequence[EventRow], record: RecordState, veil: Veil) -> list[Version]:
    """Compare each state with the one before it in the provider's order, not that of arrival."""
    states = {e.id: _state(e, veil) for e in payloads.read([r.id for r in rows if r.state != HELD])}

    def order(row: EventRow) -> tuple[Any, ...]:
        rank = states[row.id][0] if row.id in states else (0, True)
        return (row.created_at or row.received_at, *rank, row.id == record.event_pk, row.id)

    versions: list[Version] = []
    earlier = None
    for row in sorted(rows, key=order):
        fields = states[row.id][1] if row.id in states else None
        changes = _changes(earlier, fields) if earlier and fields else None
        versions.append(Version(row, changes, bool(fields)))
        earlier = fields or earlier
    return versions


_Fields = dict[str, tuple[Any, Any]]
"""By path, each value as it is and as it is shown."""


def _state(event: Event, veil: Veil) -> tuple[tuple[int, bool], _Fields | None]:
    if (snapshot := event.snapshot) is None or not snapshot.data:
        return (0, True), None
    data, _ = tree.shortened(snapshot.data)
    pairs = zip(tree.leaves(data), tree.leaves(veil.data(data)), strict=True)
    fields = {path: (value, shown) for (_, value), (path, shown) in pairs}
    return (snapshot.version or 0, not snapshot.created), fields


def _changes(old: _Fields, new: _Fields) -> list[tuple[str, Any, Any]]:
    pairs = ((path, old.get(path, (None, None)), new.get(path, (None, None))) for path in new | old)
    changed = [(path, was[1], now[1]) for path, was, now in pairs if was[0] != now[0]]
    return sorted(changed, key=lambda change: (change[0] != "status", change[0].count(".")))
