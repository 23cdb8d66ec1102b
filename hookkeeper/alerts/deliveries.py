"""Conditions of a source's deliveries: they are refused, or they have stopped coming."""

from collections.abc import Iterator
from datetime import timedelta

from hookkeeper import clock
from hookkeeper.alerts.condition import Condition, spell
from hookkeeper.settings import Settings
from hookkeeper.store import vitals
from hookkeeper.store.counters import HOUR, MINUTE

_DAY = 24 * HOUR
_FEWEST_WHEN_ALL_ARE_REJECTED = 5
_FEWEST_EXPECTED = 10
"""By chance, a source that averages this many sends none once in 22,000 times."""


def rejections(settings: Settings, now: float) -> Iterator[Condition]:
    for name, source in settings.sources.items():
        spike = _lately("rejected", name, now, 10) - _lately("drifted", name, now, 10)
        in_the_hour = _lately("rejected", name, now, 60) - _lately("drifted", name, now, 60)
        if spike >= settings.alerts.rejections:
            detail = f"{spike:,} were rejected in 10 minutes."
        elif in_the_hour >= _FEWEST_WHEN_ALL_ARE_REJECTED and not any(
            _lately(metric, name, now, 60) for metric in ("received", "duplicates")
        ):
            detail = f"{in_the_hour:,} were rejected in an hour, and none was accepted."
        else:
            continue
        title, path = f"Deliveries to {name} are being rejected", f"/rejections?source={name}"
        yield Condition("rejections", name, title, detail, path, source.owner)


def clock_drift(settings: Settings, now: float) -> Iterator[Condition]:
    for name, source in settings.sources.items():
        if (count := _lately("drifted", name, now, 30)) >= settings.alerts.drifted:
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
    for name, source in settings.sources.items():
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


def _lately(metric: str, source: str, now: float, minutes: int) -> int:
    return vitals.tallied(metric, source, now - (minutes + 1) * MINUTE, now + MINUTE)


def _sent_then(source: str, since: float, until: float, days: int, settings: Settings) -> int:
    """Count deliveries in the same stretch of the local clock, some days earlier.

    A long stretch is read by the hour, and only its two ends by the minute.
    """
    start, end = (
        (clock.as_datetime(at).astimezone(settings.timezone) - timedelta(days=days)).timestamp()
        for at in (since, until)
    )
    return max(
        vitals.tallied("received", source, start, min(end, start + 2 * HOUR)),
        vitals.tallied("received", source, max(start, end - 2 * HOUR), end),
        vitals.tallied("received", source, start, min(end, start + 14 * _DAY), HOUR),
    )
