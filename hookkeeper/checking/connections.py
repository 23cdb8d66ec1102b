"""Looks at what a configuration refers to. It changes nothing and sends no event."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial

import httpx
from redis import Redis

from hookkeeper.checking.findings import Finding, attempt
from hookkeeper.errors import UserError
from hookkeeper.jobs.preflight import check_in_a_child
from hookkeeper.providers import apis
from hookkeeper.settings import Destination, Settings, Source
from hookkeeper.settings.alerts import Alerts
from hookkeeper.store import inspection, probe, schema
from hookkeeper.store.opening import bare_app

_MOST_SKEW_SECONDS = 30
"""Half of the narrowest window that a sender has."""
_PATIENCE_SECONDS = 10

Clocks = dict[str, float]
"""How many seconds ahead of ours each other machine's clock is."""


def run(settings: Settings) -> Iterator[Finding]:
    clocks: Clocks = {}
    checks: dict[str, Callable[[], str]] = {"database": partial(_database, settings, clocks)}
    if settings.handlers:
        checks["handlers"] = partial(_handlers, settings)
    if settings.alerts.urls():
        checks["alerts"] = partial(_alerts, settings)
    if settings.redis_url:
        checks["Redis"] = partial(_redis, settings.redis_url, clocks)
    for name, source in settings.sources.items():
        if source.api_key:
            checks[f"API key of {name}"] = partial(_api_key, source, clocks)
    for name, destination in settings.destinations.items():
        checks[f"destination {name}"] = partial(_destination, destination, clocks)
    for subject, check in checks.items():
        yield attempt(subject, check)
    yield _clock(clocks)


def _database(settings: Settings, clocks: Clocks) -> str:
    with bare_app(settings).app_context():
        if (theirs := inspection.server_time()) is not None:
            clocks["the database"] = theirs - time.time()
        if not schema.is_current():
            schema.refuse_if_unfit()
            inspection.try_creating_a_table()
            return "It can be written to. `serve` or `migrate` will bring its tables up to date."
        probe.write_and_undo()
    return "It can be written to, and its tables are up to date."


def _alerts(settings: Settings) -> str:
    check_in_a_child(settings, handlers=False)
    return "Their URLs can be read. `hookkeeper test-alert` sends to them."


def _handlers(settings: Settings) -> str:
    try:
        check_in_a_child(settings.model_copy(update={"alerts": Alerts()}), handlers=True)
    except UserError as error:  # The last line of a traceback says the most.
        raise UserError(str(error).strip().rpartition("\n")[2].removeprefix("handlers: ")) from None
    return "They load."


def _redis(url: str, clocks: Clocks) -> str:
    patience = {"socket_connect_timeout": _PATIENCE_SECONDS, "socket_timeout": _PATIENCE_SECONDS}
    with Redis.from_url(url, **patience) as redis:
        clocks["Redis"] = redis.time()[0] - time.time()
        version = redis.info("server")["redis_version"]
    if [int(part) for part in version.split(".")[:2]] < [6, 2]:
        raise UserError(f"It is version {version}, and RQ needs 6.2 or later.")
    return f"Version {version} answers."


def _api_key(source: Source, clocks: Clocks) -> str:
    assert source.api_key
    now = time.time()
    with apis.connect(
        source.provider, source.sender, source.api_key, source.api_base, source.api
    ) as api:
        listable = [kind for kind in api.object_types if kind not in api.unlisted_types]
        feeds = api.feeds(["*"], [None])
        if feeds:
            next(api.list_events(feeds[0], now - 60, now), None)
        elif listable:
            next(api.list_objects(listable[0], None, now - 60, now), None)
        else:
            raise UserError("There is no list to try it on.")
        with suppress(httpx.HTTPError):
            response = httpx.head(api.client.base, timeout=_PATIENCE_SECONDS)
            _note_date(clocks, f"the API of {source.name}", response)
    return f"It can list {'events' if feeds else f'each {listable[0]}'}."


def _destination(destination: Destination, clocks: Clocks) -> str:
    """An endpoint for POST may answer HEAD with nearly anything."""
    response = httpx.head(destination.url, timeout=_PATIENCE_SECONDS, trust_env=False)
    _note_date(clocks, f"destination {destination.name}", response)
    if response.status_code in (502, 503, 504):
        raise UserError(f"It answered {response.status_code}.")
    if response.is_redirect:
        raise UserError("It redirects, and forwarding follows no redirect. Give the final URL.")
    return f"It answers ({response.status_code} to HEAD)."


def _note_date(clocks: Clocks, name: str, response: httpx.Response) -> None:
    try:
        clocks[name] = parsedate_to_datetime(response.headers["date"]).timestamp() - time.time()
    except (KeyError, ValueError):
        return


def _clock(clocks: Clocks) -> Finding:
    if not clocks:
        return Finding("warn", "clock", "No other machine is configured to compare it with.")
    name, skew = max(clocks.items(), key=lambda item: abs(item[1]))
    if abs(skew) > _MOST_SKEW_SECONDS:
        side = "behind" if skew > 0 else "ahead of"
        return Finding("FAIL", "clock", f"It is {abs(skew):.0f} seconds {side} that of {name}.")
    return Finding("ok", "clock", f"It is within {abs(skew) + 0.5:.0f} s of {', '.join(clocks)}.")
