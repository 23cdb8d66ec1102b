from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard.api.base import Items, Reply, Time, endpoint
from hookkeeper.dashboard.endpoints import Endpoint, endpoints

blueprint = Blueprint("sources", __name__)


class Trouble(Reply):
    kind: str
    title: str
    detail: str


class Source(Reply):
    name: str
    provider: str
    environment: str
    url: str
    owner: str | None
    troubles: list[Trouble] = Field(description="Empty if it is healthy.")
    last_delivery_at: Time | None
    secrets_used_at: list[Time | None] = Field(
        description="For each secret in order, the latest recent delivery that it verified."
    )
    last_24_hours: dict[str, int]
    events: dict[str, int]

    @staticmethod
    def of(shown: Endpoint) -> "Source":
        source = shown.source
        return Source(
            name=source.name,
            provider=source.provider,
            environment=source.environment,
            url=shown.url,
            owner=source.owner,
            troubles=[Trouble.model_validate(trouble) for trouble in shown.troubles],
            last_delivery_at=shown.last.received_at if shown.last else None,
            secrets_used_at=[shown.secret_used_at.get(n) for n in range(len(source.secrets))],
            last_24_hours={m: shown.today[m] for m in ("received", "duplicates", "rejected")},
            events={state: count for state, count in shown.states.items() if count},
        )


@blueprint.get("/sources")
@endpoint("viewer")
def list_sources() -> Items[Source]:
    """List each endpoint, and how it is doing."""
    return Items[Source](items=[Source.of(shown) for shown in endpoints()])
