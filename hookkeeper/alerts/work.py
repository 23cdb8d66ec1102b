"""Conditions of the work: it waits, it fails, or nobody is there to do it."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from sqlalchemy import make_url

from hookkeeper.alerts.condition import Condition, spell
from hookkeeper.settings import Settings
from hookkeeper.store import alerts, lanes, processes, vitals
from hookkeeper.store.counters import HOUR, Group
from hookkeeper.store.database import on_sqlite
from hookkeeper.store.states import DEAD, DONE, MANUAL, RETRYING, UNUSABLE

_FAILED = (DEAD, RETRYING)
_SAMPLE, _FEWEST_FAILURES = 100, 5
_MOST_GROUPS = 20
"""One bad release can make hundreds of groups. The rest fire as these clear."""


def backlog(settings: Settings, now: float) -> Iterator[Condition]:
    states = lanes.states()
    for name, since in vitals.waiting_since().items():
        lane = states[name]
        if now - since < settings.alerts.backlog_seconds or lane.open_until:
            continue  # An open circuit has its own alert.
        who = "a worker" if name == lanes.INBOX else name
        paused = " It is paused." if lane.paused and name != lanes.INBOX else ""
        detail = f"The oldest has been due for {spell(now - since)}.{paused}"
        title = f"Events are waiting for {who}"
        yield Condition("backlog", name, title, detail, "/events?state=pending")


def process_down(settings: Settings, now: float) -> Iterator[Condition]:
    alive = {process.role for process in processes.alive(now)}
    needed = {
        "worker": "Deliveries are stored, but no handler runs.",
        "scheduler": "Nothing is reconciled or pruned.",
    }
    if settings.destinations and "worker" in alive:
        needed["forwarder"] = "Nothing is sent to destinations."
    for role in sorted(needed.keys() - alive):
        title, after = f"No {role} is running", settings.alerts.steady_seconds
        yield Condition("process-down", role, title, needed[role], "/", after=after)


def failure_groups(settings: Settings, _now: float) -> Iterator[Condition]:
    states: defaultdict[str, Counter[str]] = defaultdict(Counter)
    sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for group, count in vitals.failing().items():
        if _has_failed(group):
            states[group.cause][group.state] += count
            sources[group.cause][group.source] += count
    for cause in vitals.open_causes(list(states))[:_MOST_GROUPS]:
        counts, [(source, _)] = states[cause.id], sources[cause.id].most_common(1)
        if cause.step:
            title = f"{cause.step} fails with {cause.error_class}"
        else:
            title = f"Events from {source} cannot be {'used' if cause.id == UNUSABLE else 'read'}"
        place = vitals.place_of(cause)
        yield Condition(
            "failure-group",
            cause.id,
            title,
            f"{counts[DEAD]:,} dead and {counts[RETRYING]:,} retrying."
            + (f" Raised at {place}." if place else ""),
            f"/dead-letters/{cause.id}",
            cause.owner or owner_of(source, settings),
            after=0 if counts[DEAD] else settings.alerts.steady_seconds,
        )


def failure_rate(settings: Settings, now: float) -> Iterator[Condition]:
    tried: defaultdict[tuple[str, str], list[Group]] = defaultdict(list)
    failed: Counter[tuple[str, str]] = Counter()
    for group, count in vitals.groups().items():
        if _has_failed(group) or group.state == DONE:
            tried[group.source, group.type].append(group)
            failed[group.source, group.type] += count * (group.state != DONE)
    for (source, type), groups in tried.items():
        if failed[source, type] < _FEWEST_FAILURES:
            continue
        latest = vitals.latest_states(groups, now - HOUR, _SAMPLE)
        failures = sum(state != DONE for state in latest)
        if failures >= max(_FEWEST_FAILURES, len(latest) * settings.alerts.failure_percent / 100):
            yield Condition(
                "failure-rate",
                f"{source}/{type}",
                f"Many {type} events from {source} are failing",
                f"{failures} of the latest {len(latest)} have failed.",
                f"/events?{urlencode({'source': source, 'type': type})}",
                owner_of(source, settings),
            )


def open_circuits(settings: Settings, _now: float) -> Iterator[Condition]:
    states = lanes.states()
    for name, destination in settings.destinations.items():
        # With nothing to send, no probe can close it.
        if states[destination.step].open_until and destination.step in lanes.waiting():
            yield Condition(
                "circuit-open",
                name,
                f"The destination {name} is not accepting events",
                "Its circuit is open. Events wait, and one is tried every "
                f"{spell(destination.breaker_seconds)}.",
                "/events?state=retrying",
                owner_of(destination.sources[0], settings),
            )


def disk_full(settings: Settings, _now: float) -> Iterator[Condition]:
    if (space := disk_space(settings)) is None:
        if settings.alerts.disk_path:
            title, detail = "The disk cannot be watched", "alerts.disk_path cannot be found."
            yield Condition("disk-full", "disk_path", title, detail, "/alerts")
        return
    used, free = space
    if (percent := 100 * used / (used + free)) >= settings.alerts.disk_percent:
        detail = (
            f"It is {percent:.0f}% full, with {free / 1e9:.1f} GB left. "
            "On a full disk, deliveries are answered 503."
        )
        yield Condition("disk-full", "", "The database's disk is nearly full", detail, "/alerts")


def undelivered(settings: Settings, now: float) -> Iterator[Condition]:
    for channel, since in alerts.failing_channels().items():
        yield Condition(
            "alerts-undelivered",
            channel,
            f"Alerts are not reaching {channel}",
            f"A message has been waiting for {spell(now - since)}, and is being retried.",
            "/alerts",
            after=settings.alerts.steady_seconds,
        )


def disk_space(settings: Settings) -> tuple[int, int] | None:
    """Return the used and free bytes. PostgreSQL does not say how full its disk is."""
    if settings.alerts.disk_path:
        folder = settings.path.parent / settings.alerts.disk_path.expanduser()
    elif on_sqlite():
        folder = Path(make_url(settings.database_url).database or "").parent
    else:
        return None
    try:
        return shutil.disk_usage(folder)[1:]
    except OSError:
        return None


def owner_of(source: str, settings: Settings) -> str | None:
    return settings.sources[source].owner if source in settings.sources else None


def _has_failed(group: Group) -> bool:
    return group.state in _FAILED and group.cause not in ("", MANUAL)
