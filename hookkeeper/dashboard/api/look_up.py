from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard.api.base import Input, Items, Masked, Reply, Time, endpoint, found
from hookkeeper.errors import UserError
from hookkeeper.operations.look_up import at_provider
from hookkeeper.settings import current_settings

blueprint = Blueprint("look_up", __name__)


class LookUpQuery(Input):
    source: str = Field(description="It needs an api_key.")
    q: str = Field(max_length=255, description="An id or, for Stripe, an email.")


class Sighting(Reply):
    type: str
    id: Masked
    status: str | None
    amount: int | None = Field(description="In the currency's ISO 4217 minor units.")
    currency: str | None
    created_at: Time | None
    is_here: bool = Field(description="Whether any stored event mentions it.")


@blueprint.get("/look-up")
@endpoint("viewer", errors=(404,))
def look_up_at_the_provider(query: LookUpQuery) -> Items[Sighting]:
    """Ask the provider what it has. If it cannot be asked, the answer is 400 and says why."""
    source = found(current_settings().sources.get(query.source), "source")
    if (sightings := at_provider(source, query.q.strip())) is None:
        raise UserError(f"q: {source.sender.title}'s API cannot be asked for this. Give an id.")
    return Items[Sighting](items=list(map(Sighting.model_validate, sightings)))
