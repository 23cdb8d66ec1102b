from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard import entries
from hookkeeper.dashboard.api.base import Input, Page, Paging, Reply, Time, endpoint

blueprint = Blueprint("audit", __name__)


class AuditFilter(Input):
    q: str = Field("", description="A whole target or actor, or else any part of an entry.")
    actor: str = ""
    action: str = ""


class AuditQuery(Paging, AuditFilter):
    pass


class AuditEntry(Reply):
    id: int
    at: Time
    actor: str
    action: str
    target: str = Field(description="For an event, the provider's id.")
    event: int | None = Field(validation_alias="event_pk", description="Our id of the event.")
    detail: str | None


@blueprint.get("/audit")
@endpoint("viewer")
def list_audit_entries(query: AuditQuery) -> Page[AuditEntry]:
    """Search who did what, newest first."""
    part = entries.audit(query.limit, query.cursor_id, **query.filters)
    return Page[AuditEntry].of_slice(part)
