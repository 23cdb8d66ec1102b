from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard import entries
from hookkeeper.dashboard.api.base import Input, Items, Page, Paging, Reply, Time, endpoint
from hookkeeper.store import ledger

blueprint = Blueprint("ledger", __name__)


class TotalsQuery(Input):
    source: str = ""
    action: str = ""


class LedgerFilter(TotalsQuery):
    q: str = Field("", description="A whole reference.")
    currency: str = Field("", pattern="^[A-Z]{3}$", description="An ISO 4217 code, in capitals.")


class LedgerQuery(Paging, LedgerFilter):
    pass


class LedgerEntry(Reply):
    id: int
    source: str
    action: str
    reference: str
    amount: int = Field(description="In the currency's ISO 4217 minor units.")
    currency: str
    event: int = Field(validation_alias="event_pk", description="Our id of the event.")
    posted_at: Time


class LedgerTotal(Reply):
    currency: str
    entries: int
    amount: int


@blueprint.get("/ledger")
@endpoint("viewer")
def list_ledger_entries(query: LedgerQuery) -> Page[LedgerEntry]:
    """List what handlers have posted, newest first."""
    return Page[LedgerEntry].of_slice(entries.ledger(query.limit, query.cursor_id, **query.filters))


@blueprint.get("/ledger/totals")
@endpoint("viewer")
def total_the_ledger(query: TotalsQuery) -> Items[LedgerTotal]:
    """Add the entries up, by currency."""
    return Items[LedgerTotal].model_validate({"items": ledger.totals(query.source, query.action)})
