from typing import Literal

from flask import Blueprint

from hookkeeper.dashboard.api.base import Page, Paging, Reply, Time, endpoint
from hookkeeper.errors import UserError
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
    cursor = query.cursor or str(2**62)
    if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 20 and int(cursor) <= 2**62):
        raise UserError("cursor: use the `next` of an earlier page.")
    if query.state == "cleared":
        rows = list(alerts.cleared(query.limit + 1, int(cursor)))
    else:
        rows = sorted((a for a in alerts.firing() if a.id < int(cursor)), key=lambda a: -a.id)
    items = [Alert.model_validate(row) for row in rows[: query.limit]]
    return Page[Alert](items=items, next=str(items[-1].id) if len(rows) > len(items) else None)
