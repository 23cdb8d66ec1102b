from flask import Blueprint

from hookkeeper.dashboard.access import actor
from hookkeeper.dashboard.api.base import Input, Page, Paging, Reply, Time, endpoint
from hookkeeper.errors import UserError
from hookkeeper.operations.rejections import page, verify_again
from hookkeeper.settings import current_settings

blueprint = Blueprint("rejections", __name__)


class RejectionQuery(Paging):
    source: str | None = None


class Rejection(Reply):
    id: int
    source: str
    received_at: Time
    gate: str
    status: int
    detail: str
    cause: str | None
    address: str
    can_verify: bool
    admitted_at: Time | None


class VerifyRejections(Input):
    source: str
    admit: bool = False


class RejectionVerdicts(Reply):
    passed: int
    events: int
    refused: dict[str, int]


@blueprint.get("/rejections")
@endpoint("viewer")
def list_rejections(query: RejectionQuery) -> Page[Rejection]:
    """List the refused requests that are kept, newest first, each with its likely cause."""
    rows, cursor = page(query.source, query.cursor, query.limit)
    return Page[Rejection](items=[Rejection.model_validate(row) for row in rows], next=cursor)


@blueprint.post("/rejections/verify")
@endpoint("admin")
def verify_rejections(body: VerifyRejections) -> RejectionVerdicts:
    """Judge a source's kept requests again, and with `admit` store those that pass."""
    settings = current_settings()
    if body.source not in settings.sources:
        raise UserError("source: there is no such source.")
    verdicts = verify_again(settings, settings.sources[body.source], actor(), admit=body.admit)
    return RejectionVerdicts.model_validate(verdicts)
