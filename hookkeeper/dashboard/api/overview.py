from typing import Literal

from flask import Blueprint
from pydantic import Field

from hookkeeper import clock
from hookkeeper.dashboard import attention
from hookkeeper.dashboard.api.base import Input, Items, Reply, Time, endpoint
from hookkeeper.settings import current_settings
from hookkeeper.store import trends
from hookkeeper.store.counters import HOUR, MINUTE

blueprint = Blueprint("overview", __name__)


class Concern(Reply):
    kind: str
    title: str
    detail: str
    url: str = Field(description="The path of its page.")
    owner: str | None


class TrendQuery(Input):
    metric: Literal[
        "received", "backfilled", "duplicates", "failed", "rejected", "finished", "delay_ms"
    ]
    per: Literal["minute", "hour"] = "hour"
    last: int = Field(24, ge=1, le=168, description="How many minutes or hours.")


class Trend(Reply):
    starts: list[Time]
    sources: dict[str, list[int]] = Field(
        description="A total for each of `starts`. A source with none at all is left out."
    )


@blueprint.get("/concerns")
@endpoint("viewer")
def list_concerns() -> Items[Concern]:
    """List what needs a person now."""
    concerns = attention.concerns(current_settings(), clock.now())
    return Items[Concern](items=list(map(Concern.model_validate, concerns)))


@blueprint.get("/trends")
@endpoint("viewer")
def read_trend(query: TrendQuery) -> Trend:
    """Add a metric up per source and minute or hour, oldest first."""
    starts = trends.Period(HOUR if query.per == "hour" else MINUTE, query.last).starts(clock.now())
    return Trend(starts=list(starts), sources=trends.series_by_source(query.metric, starts))
