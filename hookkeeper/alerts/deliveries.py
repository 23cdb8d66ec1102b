"""Conditions of a source's deliveries: they are refused or held, or they have stopped coming."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from hookkeeper import clock
from hookkeeper.alerts.condition import Condition, spell
from hookkeeper.settings import Settings
from hookkeeper.store import vitals
from hookkeeper.store.counters import HOUR, MINUTE
from hookkeeper.store.states import HELD

_DAY = 24 * HOUR
_FEWEST_WHEN_ALL_ARE_REJECTED = 5
_FEWEST_EXPECTED = 10
"""By chance, a source that averages this many sends none once in 22,000 times."""


def rejections(settings: Settings, now: float) -> Iterator[Condition]:
    spikes, hourly = (_lately("rejected", now, m) - _lately("drifted", now, m) for m in (10, 60))
    accepted = hourly and _lately("received", now, 60) + _lately("duplicates", now, 60)
    for name, source in settings.sources.items():
        if spikes[name] >= settings.alerts.rejections:
            detail = f"{spikes[name]:,} were rejected in 10 minutes."
        elif (in_the_hour := hourly[name]) >= _FEWEST_WHEN_ALL_ARE_REJECTED and not accepted[name]:
            detail = f"{in_the_hour:,} were rejected in an hour, and none was accepted."
        else:
            continue
        title, path = f"Deliveries to {name} are being rejected", f"/rejections?source={name}"
        yield Condition("rejections", name, title, detail, path, source.owner)


def held(settings: Settings, _now: float) -> Iterator[Condition]:
    counts: Counter[str] = Counter()
    for group, count in vitals.groups().items():
        counts[group.source] += count * (group.state == HELD)
    for name, source in settings.sources.items():
        if counts[name]:
            yield Condition(
                "held",
                name,
                f"Events from {name} are held",
                f"Held: {counts[name]:,}. Nothing acts on them until an admin releases them.",
                f"/events?source={name}&state=held",
                source.owner,
            )


def clock_drift(settings: Settings, now: float) -> Iterator[Condition]:
    drifted = _lately("drifted", now, 30)
    for name, source in settings.sources.items():
        if (count := drifted[name]) >= settings.alerts.drifted:
            yield Condition(
                "clock-drift",
                name,
                f"Our clock and that of {name} seem to differ",
                f"In 30 minutes, {count:,} correctly signed deliveries were refused as just "
                "outside the time window. Check this machine's clock.",
                f"/rejections?source={name}",
                source.owner,
            )


def silence(settings: Settings, now: float) -> Iterator[Condition]:
    heard = vitals.tallied("received", now - settings.alerts.silence_seconds, now + MINUTE)
    ever = vitals.totals()
    for name, source in settings.sources.items():
        if heard[name] or ever["received", name] < 2 * _FEWEST_EXPECTED:
            continue
        first, last = vitals.delivery_span(name) or (now, now)
        if now - last < settings.alerts.silence_seconds:
            continue
        history = int((last - first) // _DAY)
        # The same weekday, once there are two of them, so that a quiet weekend is expected.
        days_ago = (7, 14) if history >= 14 else range(1, min(history, 7) + 1)
        usual = [_sent_then(name, last, now, days, settings) for days in days_ago]
        if len(usual) >= 2 and min(usual) >= _FEWEST_EXPECTED:
            yield Condition(
                "silent-source",
                name,
                f"Nothing is arriving from {name}",
                f"It has been silent for {spell(now - last)}. At this time on earlier days "
                f"it sent at least {min(usual):,} events.",
                "/sources",
                source.owner,
            )


def _lately(metric: str, now: float, minutes: int) -> Counter[str]:
    return vitals.tallied(metric, now - (minutes + 1) * MINUTE, now + MINUTE)


def _sent_then(source: str, since: float, until: float, days: int, settings: Settings) -> int:
    """Count deliveries in the same stretch of the local clock, some days earlier.

    A long stretch is read by the hour, and only its two ends by the minute.
    """
    start, end = (
        (clock.as_datetime(at).astimezone(settings.timezone) - timedelta(days=days)).timestamp()
        for at in (since, until)
    )
    return max(
        vitals.tallied("received", start, min(end, start + 2 * HOUR))[source],
        vitals.tallied("received", max(start, end - 2 * HOUR), end)[source],
        vitals.tallied("received", start, min(end, start + 14 * _DAY), HOUR)[source],
    )
