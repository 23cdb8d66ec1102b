"""Who did what."""

from functools import partial

from flask import Blueprint, Response, render_template

from hookkeeper.dashboard import entries, forms
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.dashboard.zones import iso
from hookkeeper.store import browsing

blueprint = Blueprint("audit", __name__, url_prefix="/audit")

_FILTERS = ("q", "actor", "action")


@blueprint.get("")
@requires("viewer")
def index() -> str:
    page = entries.audit(forms.PAGE_SIZE, forms.before(), **forms.filters(*_FILTERS))
    return render_template("audit.html", page=page, choices=browsing.audit_choices())


@blueprint.get("/export")
@requires("viewer")
def export() -> Response:
    rows = (
        (iso(entry.at), entry.actor, entry.action, entry.target, entry.detail)
        for entry in browsing.everything(partial(entries.audit, **forms.filters(*_FILTERS)))
    )
    return csv_response("audit", ["at", "actor", "action", "target", "detail"], rows)
