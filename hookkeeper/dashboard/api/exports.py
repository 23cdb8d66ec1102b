"""The pages' CSV files. Most read the query string themselves, once it has been checked here."""

from flask import Blueprint, Response

from hookkeeper.dashboard.api.audit import AuditFilter
from hookkeeper.dashboard.api.base import endpoint
from hookkeeper.dashboard.api.ledger import LedgerFilter
from hookkeeper.dashboard.api.records import RecordFilter
from hookkeeper.dashboard.api.selection import Selection
from hookkeeper.dashboard.pages import audit, events, ledger, records

blueprint = Blueprint("exports", __name__)


@blueprint.get("/events/csv")
@endpoint("viewer", media_type="text/csv")
def export_events(query: Selection) -> Response:
    """Export every event that matches."""
    return events.export_of(query.as_filter())


@blueprint.get("/records/csv")
@endpoint("viewer", media_type="text/csv")
def export_records(query: RecordFilter) -> Response:
    """Export every record that matches."""
    return records.export()


@blueprint.get("/ledger/csv")
@endpoint("viewer", media_type="text/csv")
def export_ledger(query: LedgerFilter) -> Response:
    """Export every entry that matches."""
    return ledger.export()


@blueprint.get("/audit/csv")
@endpoint("viewer", media_type="text/csv")
def export_audit_log(query: AuditFilter) -> Response:
    """Export every entry that matches."""
    return audit.export()
