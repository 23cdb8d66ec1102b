from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard.api.base import Items, Reply, Time, endpoint, found
from hookkeeper.dashboard.endpoints import Endpoint, endpoints
from hookkeeper.store import event_order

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
    last_24_hours: dict[str, int]
    events: dict[str, int]

    @staticmethod
    def of(shown: Endpoint, last_deliveries: dict[str, float]) -> "Source":
        source = shown.source
        return Source(
            name=source.name,
            provider=source.provider,
            environment=source.environment,
            url=shown.url,
            owner=source.owner,
            troubles=[Trouble.model_validate(trouble) for trouble in shown.troubles],
            last_delivery_at=last_deliveries.get(source.name),
            last_24_hours={m: shown.today[m] for m in ("received", "duplicates", "rejected")},
            events={state: count for state, count in shown.states.items() if count},
        )


class SourceInFull(Source):
    secrets_used_at: list[Time | None] = Field(
        description="For each secret in order, the latest recent delivery that it verified."
    )


@blueprint.get("/sources")
@endpoint("viewer")
def list_sources() -> Items[Source]:
    """List each endpoint, and how it is doing."""
    last = event_order.last_deliveries()
    return Items[Source](items=[Source.of(shown, last) for shown in endpoints()])


@blueprint.get("/sources/<name>")
@endpoint("viewer")
def read_source(name: str) -> SourceInFull:
    """Read one, with the use of its secrets."""
    shown = found(next((e for e in endpoints() if e.source.name == name), None), "source")
    used = [shown.secret_used_at.get(n) for n in range(len(shown.source.secrets))]
    summary = Source.of(shown, event_order.last_deliveries())
    return SourceInFull(**dict(summary), secrets_used_at=used)
