"""How each source is doing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from flask import request

from hookkeeper import clock
from hookkeeper.alerts import deliveries
from hookkeeper.alerts.condition import Condition
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import groups, rejections, trends
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.groups import Choice
from hookkeeper.store.tables.rejections import Rejection

_RECENT_EVENTS, _RECENT_REJECTIONS = 100, 5


@dataclass(frozen=True)
class Endpoint:
    """Its properties take queries of their own, so a page of many sources leaves them alone."""

    source: Source
    url: str
    troubles: list[Condition]
    today: Counter[str]
    """Received, duplicates and rejected, in 24 hours."""
    states: Counter[str]

    @property
    def last(self) -> EventRow | None:
        return next(iter(self._delivered), None)

    @property
    def secret_used_at(self) -> dict[int | None, float]:
        """By position, among the recent deliveries."""
        return {row.secret: row.received_at for row in reversed(self._delivered)}

    @cached_property
    def rejections(self) -> Sequence[Rejection]:
        return rejections.newest(self.source.name, None, _RECENT_REJECTIONS)

    @cached_property
    def _delivered(self) -> list[EventRow]:
        latest = EventFilter(source=self.source.name).page(_RECENT_EVENTS).rows
        return [row for row in latest if not row.backfilled]


def endpoints() -> list[Endpoint]:
    settings, now = current_settings(), clock.now()
    base = (settings.public_url or request.url_root).rstrip("/")
    found = {
        name: Endpoint(source, f"{base}/hooks/{name}", [], Counter(), Counter())
        for name, source in settings.sources.items()
    }
    for check in (deliveries.silence, deliveries.rejections, deliveries.clock_drift):
        for condition in check(settings, now):
            found[condition.subject].troubles.append(condition)
    today = trends.by_source(("received", "duplicates", "rejected"), trends.DAY.starts(now))
    for (metric, name), count in today.items():
        if name in found:
            found[name].today[metric] = count
    for (state, name), count in groups.counts(Choice(), "state", "source").items():
        if name in found:
            found[name].states[state] = count
    return list(found.values())
