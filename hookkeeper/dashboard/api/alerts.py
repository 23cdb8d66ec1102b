from typing import Literal

from flask import Blueprint

from hookkeeper.dashboard.api.base import Page, Paging, Reply, Time, endpoint
from hookkeeper.store import alerts

blueprint = Blueprint("alerts", __name__)


class AlertQuery(Paging):
    state: Literal["firing", "cleared"] = "firing"


class Alert(Reply):
    id: int
    kind: str
    subject: str
    title: str
    detail: str
    owner: str
    path: str
    fired_at: Time
    cleared_at: Time | None


@blueprint.get("/alerts")
@endpoint("viewer")
def list_alerts(query: AlertQuery) -> Page[Alert]:
    """List the alerts that are firing, or those that have cleared, newest first."""
    part = alerts.page(query.limit, query.cursor_id, cleared=query.state == "cleared")
    return Page[Alert].of_slice(part)
