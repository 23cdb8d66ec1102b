"""Stored times in UTC and in the viewer's zone."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from flask import request

from hookkeeper.settings import current_settings

_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_SHOWN = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_zone_names = cache(available_timezones)


def viewer_zone() -> ZoneInfo:
    """The browser's zone, which a script keeps in a cookie, or else the configured one."""
    name = request.cookies.get("zone", "")
    return ZoneInfo(name) if name in _zone_names() else current_settings().timezone


def utc(seconds: float) -> datetime:
    """A provider's time can be any number, and must not stop a page from showing."""
    return _EPOCH + timedelta(seconds=min(max(seconds, 0), _LAST_SHOWN))


def iso(seconds: float) -> str:
    return utc(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")


def query_zone(query: Mapping[str, str]) -> ZoneInfo:
    """A shared link names the zone that its times were typed in."""
    name = query.get("zone", "")
    return ZoneInfo(name) if name in _zone_names() else viewer_zone()


def local(seconds: float) -> datetime:
    return utc(seconds).astimezone(viewer_zone())
