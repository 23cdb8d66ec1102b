"""How each source is doing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from flask import request

from hookkeeper import clock
from hookkeeper.alerts import deliveries
from hookkeeper.alerts.condition import Condition
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import rejections, trends, vitals
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.tables.rejections import Rejection

_RECENT_EVENTS, _RECENT_REJECTIONS = 100, 5


@dataclass(frozen=True)
class Endpoint:
    source: Source
    url: str
    troubles: list[Condition]
    last: EventRow | None
    secret_used_at: dict[int | None, float]
    """By position, among the recent deliveries."""
    rejections: Sequence[Rejection]
    today: Counter[str]
    """Received, duplicates and rejected, in 24 hours."""
    states: Counter[str]


def endpoints() -> list[Endpoint]:
    settings, now = current_settings(), clock.now()
    base = (settings.public_url or request.url_root).rstrip("/")
    checks = (deliveries.silence, deliveries.rejections, deliveries.clock_drift)
    troubles = [condition for check in checks for condition in check(settings, now)]
    found = {}
    for name, source in settings.sources.items():
        latest = EventFilter(source=name).page(_RECENT_EVENTS).rows
        delivered = [row for row in latest if not row.backfilled]
        found[name] = Endpoint(
            source,
            f"{base}/hooks/{name}",
            [condition for condition in troubles if condition.subject == name],
            delivered[0] if delivered else None,
            {row.secret: row.received_at for row in reversed(delivered)},
            rejections.newest(name, None, _RECENT_REJECTIONS),
            Counter(),
            Counter(),
        )
    tallies = trends.tallies(("received", "duplicates", "rejected"), trends.DAY.starts(now))
    for (metric, name, _), count in tallies.items():
        if name in found:
            found[name].today[metric] += count
    for group, count in vitals.groups().items():
        if group.source in found:
            found[group.source].states[group.state] += count
    return list(found.values())
