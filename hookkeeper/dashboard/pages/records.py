"""Records: the newest known state of each of the providers' objects."""

from functools import partial

from flask import Blueprint, Response, abort, render_template

from hookkeeper.dashboard import disclosure, forms, provider_links, tree, versions
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.dashboard.templating import iso
from hookkeeper.dashboard.veil import Veil
from hookkeeper.masking import mask_text
from hookkeeper.store import browsing, event_lists, records
from hookkeeper.store.records import RecordKey, RecordState

blueprint = Blueprint("records", __name__, url_prefix="/records")

_FILTERS = ("q", "source", "type", "tied")
_RECORD = "/<source>/<type>/<path:object_id>"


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
    disclosure.note_record_reveal(record)
    return _page(record, revealed=True)


def _record(key: RecordKey) -> RecordState:
    if (record := records.read([key]).get(key)) is None:
        abort(404, "There is no such record. Search for its id to see the events that mention it.")
    return record


def _page(record: RecordState, *, revealed: bool) -> str:
    data, is_cut = tree.shortened(record.data and tree.exact(record.data))
    veil = Veil(lifted=revealed)
    page = versions.of(record, veil, forms.PAGE_SIZE, forms.before())
    return render_template(
        "records/show.html",
        record=record,
        rivals=record.rivals and tree.exact(record.rivals.encode()),
        data=data,
        is_cut=is_cut,
        veil=veil,
        versions=page.rows,
        next_cursor=page.next,
        at_provider=provider_links.page_of(*record.key, record.account),
    )
