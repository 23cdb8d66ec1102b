"""Records: the newest known state of each of the providers' objects."""

from functools import partial

from flask import Blueprint, Response, abort, render_template

from hookkeeper.dashboard import contents, disclosure, forms, provider_links, tree, versions
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.dashboard.zones import iso
from hookkeeper.masking import mask_text
from hookkeeper.store import browsing, event_lists
from hookkeeper.store.tables.records import Record

blueprint = Blueprint("records", __name__, url_prefix="/records")

_FILTERS = ("q", "source", "type", "tied")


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


@blueprint.get("/<int:number>")
@requires("viewer")
def show(number: int) -> str:
    """Links use our number, since the provider's id can be an email, or unfit for a path."""
    return _page(_found(browsing.record(id=number)), revealed=False)


@blueprint.get("/<source>/<path:type_and_id>")
@requires("viewer")
def show_named(source: str, type_and_id: str) -> str:
    """For links from other tools, which know only the provider's id."""
    return _page(_found(browsing.record_named(source, type_and_id)), revealed=False)


@blueprint.post("/<int:number>")
@requires("operator")
def reveal(number: int) -> str:
    disclosure.note_record_reveal(record := _found(browsing.record(id=number)))
    return _page(record, revealed=True)


def _found(record: Record | None) -> Record:
    if record is None:
        abort(404, "There is no such record. Search for its id to see the events that mention it.")
    return record


def _page(record: Record, *, revealed: bool) -> str:
    held = contents.of_record(record, lifted=revealed)
    page = versions.of(record, held.veil, forms.PAGE_SIZE, forms.before())
    # The provider's address for it holds its id.
    is_named = held.veil.label(record.object_id) == record.object_id
    key = (record.source, record.type, record.object_id)
    return render_template(
        "records/show.html",
        record=record,
        rivals=record.rivals and tree.exact(record.rivals.encode()),
        contents=held,
        veil=held.veil,
        versions=page.rows,
        next_cursor=page.next,
        at_provider=is_named and provider_links.page_of(*key, record.account),
    )
