"""Who did what."""

from functools import partial

from flask import Blueprint, Response, render_template

from hookkeeper.dashboard import forms
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.dashboard.templating import iso
from hookkeeper.masking import mask_text
from hookkeeper.store import browsing
from hookkeeper.store.tables.desk import AuditEntry

blueprint = Blueprint("audit", __name__, url_prefix="/audit")

_FILTERS = ("q", "actor", "action")


@blueprint.get("")
@requires("viewer")
def index() -> str:
    page = browsing.audit(forms.PAGE_SIZE, forms.before(), **forms.filters(*_FILTERS))
    return render_template("audit.html", page=page, choices=browsing.audit_choices())


@blueprint.get("/export")
@requires("viewer")
def export() -> Response:
    rows = (
        (iso(entry.at), entry.actor, entry.action, entry.target, audit_detail(entry))
        for entry in browsing.everything(partial(browsing.audit, **forms.filters(*_FILTERS)))
    )
    return csv_response("audit", ["at", "actor", "action", "target", "detail"], rows)


@blueprint.app_template_filter()
def audit_detail(entry: AuditEntry) -> str:
    """A reason or a note may name a customer. An owner is a colleague."""
    return (entry.detail or "") if entry.action == "assign" else mask_text(entry.detail or "")
