"""Reads and writes the times that senders use. Readers return None for anything else."""

import re
from datetime import UTC, datetime
from typing import Any, Literal

TimeFormat = Literal["seconds", "milliseconds", "rfc3339"]

_LATEST = 253_402_214_400  # The last day that datetime can hold in every zone.
_FIRST_MILLISECONDS = 100_000_000_000  # 1973 as milliseconds, and the year 5138 as seconds.
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def read_time(value: Any) -> float | None:
    """Read Unix seconds or milliseconds, or ISO 8601, which is UTC unless it has an offset."""
    if type(value) is str:
        value = _number_or_iso(value)
    if type(value) is not int and type(value) is not float:
        return None
    if not 0 <= value < _LATEST * 1000:
        return None
    return value / 1000 if value >= _FIRST_MILLISECONDS else float(value)


def read_signed_time(text: str, form: TimeFormat) -> float | None:
    """Strict, so that no character can move between a time and what is signed next to it."""
    if form == "rfc3339":
        return _iso(text) if _RFC_3339.fullmatch(text) else None
    width, per_second = (10, 1) if form == "seconds" else (13, 1000)
    if len(text) == width and text.isascii() and text.isdigit():
        return int(text) / per_second
    return None


def write_time(at: float, form: TimeFormat) -> str:
    if form == "rfc3339":
        return datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")
    return f"{int(at):010d}" if form == "seconds" else f"{int(at * 1000):013d}"


def _number_or_iso(text: str) -> float | None:
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    return _iso(text)


def _iso(text: str) -> float | None:
    try:
        # GitLab writes "2027-01-04 16:00:00 UTC".
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return None
    at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return at if 0 <= at < _LATEST else None
