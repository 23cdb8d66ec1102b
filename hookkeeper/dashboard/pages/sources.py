"""Each endpoint, and how it is doing."""

from collections import Counter
from dataclasses import dataclass

from flask import Blueprint, render_template, request

from hookkeeper import clock
from hookkeeper.alerts import deliveries
from hookkeeper.alerts.condition import Condition
from hookkeeper.dashboard.access import requires
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import trends, vitals
from hookkeeper.store.counters import HOUR
from hookkeeper.store.event_lists import EventRow

blueprint = Blueprint("sources", __name__)

_RECENT = 100


@dataclass(frozen=True)
class Endpoint:
    source: Source
    url: str
    troubles: list[Condition]
    last: EventRow | None
    secret_used_at: dict[int | None, float]
    """By position, among the recent deliveries."""
    today: Counter[str]
    states: Counter[str]


@blueprint.get("/sources")
@requires("viewer")
def index() -> str:
    settings, now = current_settings(), clock.now()
    base = (settings.public_url or request.url_root).rstrip("/")
    checks = (deliveries.silence, deliveries.rejections, deliveries.clock_drift)
    troubles = [condition for check in checks for condition in check(settings, now)]
    tallies = trends.tallies(
        ("received", "duplicates", "rejected"), trends.Period(HOUR, 24).starts(now)
    )
    groups, endpoints = vitals.groups(), []
    for name, source in settings.sources.items():
        recent = [row for row in EventFilter(source=name).page(_RECENT).rows if not row.backfilled]
        endpoint = Endpoint(
            source,
            f"{base}/hooks/{name}",
            [condition for condition in troubles if condition.subject == name],
            recent[0] if recent else None,
            {row.secret: row.received_at for row in reversed(recent)},
            Counter(),
            Counter(),
        )
        for (metric, of, _), count in tallies.items():
            endpoint.today[metric] += count * (of == name)
        for group, count in groups.items():
            endpoint.states[group.state] += count * (group.source == name)
        endpoints.append(endpoint)
    return render_template("sources.html", endpoints=endpoints)
