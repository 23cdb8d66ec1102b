"""What handlers have posted to the ledger."""

from functools import partial

from flask import Blueprint, Response, render_template

from hookkeeper.dashboard import entries, forms
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.dashboard.zones import iso
from hookkeeper.money import as_decimal
from hookkeeper.store import browsing, event_lists, ledger

blueprint = Blueprint("ledger", __name__, url_prefix="/ledger")

_FILTERS = ("q", "source", "action", "currency")


@blueprint.get("")
@requires("viewer")
def index() -> str:
    filters = forms.filters(*_FILTERS)
    page = entries.ledger(forms.PAGE_SIZE, forms.before(), **filters)
    totals = [] if filters["q"] else ledger.totals(filters["source"], filters["action"])
    return render_template(
        "ledger.html",
        page=page,
        events=event_lists.rows(entry.event_pk for entry in page.rows),
        totals=[total for total in totals if filters["currency"] in ("", total.currency)],
        choices=browsing.ledger_choices(),
    )


@blueprint.get("/export")
@requires("viewer")
def export() -> Response:
    rows = (
        (
            iso(e.posted_at),
            e.source,
            e.action,
            e.reference,
            as_decimal(e.amount, e.currency),
            e.currency,
        )
        for e in browsing.everything(partial(entries.ledger, **forms.filters(*_FILTERS)))
    )
    return csv_response(
        "ledger", ["posted_at", "source", "action", "reference", "amount", "currency"], rows
    )
