"""Reads times as people type them."""

import re
from datetime import date, datetime, timedelta, tzinfo

from hookkeeper import clock
from hookkeeper.errors import UserError

_AGO = re.compile(
    r"(\d{1,6}(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
    r"(?: ago)?"
)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T](\d\d?)(?=:))?")


def parse_time(typed: str, zone: tzinfo, *, end: bool = False) -> float:
    """Return Unix seconds. A date alone is its first moment or, as the `end`, includes the day."""
    text = " ".join(typed.lower().split())
    if text == "now":
        return clock.now()
    if ago := _AGO.fullmatch(text):
        return max(0, clock.now() - float(ago[1]) * _SECONDS[ago[2][0]])
    if text in _DAYS_AGO:
        today = clock.as_datetime(clock.now()).astimezone(zone).date()
        text = str(today - timedelta(days=_DAYS_AGO[text]))
    text = _YEAR_FIRST.sub(_padded, re.sub(r" ?(UTC|GMT)$", "Z", text.upper()))
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=[+-]\d|Z)", "", text))
        if not 1970 <= moment.year < 3000:
            raise ValueError
        if _is_date(text):
            return (moment + timedelta(days=end)).replace(tzinfo=zone).timestamp()
    except (ValueError, OverflowError):
        raise UserError(
            f"Cannot read {typed!r} as a time. Write it like 2026-03-02, 2026-03-02 09:00, "
            "2026-03-02T09:00+01:00 or 2h."
        ) from None
    if moment.tzinfo:
        return moment.timestamp()
    first, second = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.timestamp() != second.timestamp():
        raise UserError(
            f"The clocks in {zone} change at {typed!r}, so it is ambiguous. "
            f"Write {first.isoformat()} or {second.isoformat()}."
        )
    return first.timestamp()


def parse_range(
    start: str | None, end: str | None, zone: tzinfo
) -> tuple[float | None, float | None]:
    since = parse_time(start, zone) if start else None
    until = parse_time(end, zone, end=True) if end else None
    if since is not None and until is not None and since >= until:
        raise UserError(f"The range ends before it starts: {describe_range(since, until, zone)}.")
    return since, until


def describe_range(since: float | None, until: float | None, zone: tzinfo) -> str:
    def show(seconds: float) -> str:
        return clock.as_datetime(seconds).astimezone(zone).isoformat(" ", "seconds")

    start = "the beginning" if since is None else show(since)
    return f"from {start} to {'now' if until is None else show(until)} ({zone})"


def _padded(match: re.Match[str]) -> str:
    year, month, day, hour = match.groups()
    return f"{year}-{month:0>2}-{day:0>2}" + (f"T{hour:0>2}" if hour else "")


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True
