"""Prometheus metrics, read from the database's counters: every process gives the same answer.

Label values come from the configuration and the code, never from a delivery.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from hookkeeper.alerts.work import disk_space
from hookkeeper.settings import Settings
from hookkeeper.settings.alerts import KINDS
from hookkeeper.store import alerts, lanes, processes, vitals
from hookkeeper.store.counters import DELAY_BUCKETS
from hookkeeper.store.states import EVENT_STATES

_COUNTERS = {
    "received": ("events_received", "Events that were delivered and stored."),
    "backfilled": ("events_backfilled", "Events that reconciliation fetched."),
    "duplicates": ("duplicates", "Deliveries of an event that was already stored."),
    "rejected": ("rejections", "Deliveries that were refused."),
    "drifted": ("drift_rejections", "Authentic deliveries just outside the time window."),
    "finished": ("events_finished", "Events that came to rest."),
    "failed": ("failures", "Failed attempts, and events dead-lettered without one."),
}
_HISTOGRAMS = {
    "delay": ("event_delay_seconds", "From an event's receipt until it came to rest."),
    "attempt": ("attempt_duration_seconds", "How long handlers and destinations took."),
}


def exposition(settings: Settings, now: float) -> bytes:
    return generate_latest(_Collector(settings, now))


@dataclass
class _Collector:
    settings: Settings
    now: float

    def collect(self) -> Iterator[Metric]:
        yield from self._tallies()
        yield from self._work()
        yield from self._health()

    def _tallies(self) -> Iterator[Metric]:
        totals, sources = vitals.totals(), self.settings.sources
        for tally, (name, meaning) in _COUNTERS.items():
            counter = CounterMetricFamily(f"hookkeeper_{name}", meaning, labels=["source"])
            for source in sources:
                counter.add_metric([source], totals[tally, source])
            yield counter
        for tally, (name, meaning) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"hookkeeper_{name}", meaning, labels=["source"])
            for source in sources:
                counts = accumulate(totals[f"{tally}:{limit}", source] for limit in DELAY_BUCKETS)
                buckets = list(zip(map(floatToGoString, DELAY_BUCKETS), counts, strict=True))
                histogram.add_metric([source], buckets, totals[f"{tally}_ms", source] / 1000)
            yield histogram

    def _work(self) -> Iterator[Metric]:
        events = {(source, state): 0 for source in self.settings.sources for state in EVENT_STATES}
        for group, count in vitals.groups().items():
            if (group.source, group.state) in events:
                events[group.source, group.state] += count
        yield _gauge("events", "Stored events.", events, "source", "state")
        waits = {lanes.INBOX: self.now} | vitals.waiting_since()
        ages = {name or "(inbox)": max(0, self.now - since) for name, since in waits.items()}
        yield _gauge("oldest_due_seconds", "How long the oldest work has been due.", ages, "step")
        states = lanes.states()
        paused = {name: lane.paused for name, lane in states.items()}
        yield _gauge("step_paused", "1 while paused. The step * is all of them.", paused, "step")
        circuits = {
            name: states[destination.step].open_until is not None
            for name, destination in self.settings.destinations.items()
        }
        yield _gauge("circuit_open", "1 while the circuit is open.", circuits, "destination")

    def _health(self) -> Iterator[Metric]:
        alive = Counter({"worker": 0, "scheduler": 0})
        alive.update(process.role for process in processes.alive(self.now))
        yield _gauge("processes", "Processes with a recent heartbeat.", alive, "role")
        firing = Counter[str](dict.fromkeys(KINDS, 0))
        firing.update(alert.kind for alert in alerts.firing())
        yield _gauge("alerts_firing", "Hookkeeper's own alerts.", firing, "kind")
        if space := disk_space(self.settings):
            sizes = dict(zip(("used", "free"), space, strict=True))
            yield _gauge("disk_bytes", "Space on the database's disk.", sizes, "space")


def _gauge(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
    gauge = GaugeMetricFamily(f"hookkeeper_{name}", meaning, labels=labels)
    for key, value in sorted(values.items()):
        gauge.add_metric(key if isinstance(key, tuple) else [key], value)
    return gauge
