"""One attempt to send an event to a destination."""

import asyncio
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import aiohttp
from aiohttp.http import HttpProcessingError

from hookkeeper import clock
from hookkeeper.errors import PermanentError
from hookkeeper.processing.admission import REMOVED
from hookkeeper.processing.context import Workplace
from hookkeeper.processing.event import Event
from hookkeeper.processing.outcomes import Failure, Outcome
from hookkeeper.providers import Request
from hookkeeper.settings import Destination
from hookkeeper.store.effects import EffectKey
from hookkeeper.store.events import Stored
from hookkeeper.store.records import RecordState
from hookkeeper.text import clean

REPLY_BYTES = 2048
_DRAINED_BYTES = 65536
"""A longer reply is not read to its end, which costs the connection."""
LONGEST_WAIT = 86400
_PERMANENT = {410, 413, 422}
"""400 and 401 are not among them: they often mean a secret that someone is about to fix."""
_OF_THE_CONNECTION = re.compile(
    "accept-encoding|connection|content-length|expect|forwarded|host|keep-alive|te|trailer"
    "|transfer-encoding|upgrade|via|x-forwarded-.*|x-real-ip"
)


async def forward(
    session: aiohttp.ClientSession,
    place: Workplace,
    destination: Destination,
    stored: Stored,
    record: RecordState | None,
    outcome: Outcome,
) -> None:
    outcome.started_at, started = clock.now(), time.monotonic()
    try:
        if request := _request(place, destination, stored, record):
            await _send(session, request, destination.timeout_seconds, outcome)
        else:
            outcome.verdict = "skipped"
    except TimeoutError:
        limit = destination.timeout_seconds
        outcome.fail(Failure("Timeout", f"There was no answer within {limit:g} seconds."))
    except aiohttp.ClientError as error:
        # Only a connector's message is sure not to quote the URL, which may hold a token.
        safe = isinstance(error, aiohttp.ClientConnectorError)
        outcome.fail(Failure(type(error).__name__, str(error) if safe else "The exchange failed."))
    except Exception as error:
        outcome.fail(Failure.of(error))
    outcome.duration = time.monotonic() - started


def _request(
    place: Workplace, destination: Destination, stored: Stored, record: RecordState | None
) -> Request | None:
    settings = place.registry.settings
    event = Event(stored, settings)
    stale = record is not None and record.event_pk != stored.id and place.is_stale(event, record)
    if stale and destination.skip_stale:
        return None
    key = place.outside_key(EffectKey(event.source, destination.step, event.event_id))
    # An existing endpoint expects the provider's own headers, and the id that it has always seen.
    as_provider = (
        "sign_as" in destination.model_fields_set
        and destination.sign_as == settings.sources[event.source].provider
    )
    headers = {
        name: value
        for name, value in event.headers.items()
        if (as_provider or name == "content-type")
        and value != REMOVED
        and not _OF_THE_CONNECTION.fullmatch(name)
    }
    headers |= {
        "idempotency-key": key,
        "hookkeeper-source": event.source,
        "hookkeeper-event-id": _header_text(event.event_id),
        "hookkeeper-event-type": _header_text(event.type),
        "hookkeeper-stale": "true" if stale else "unknown" if record and record.rivals else "false",
    }
    request = Request("POST", destination.url, headers, event.body)
    try:
        return destination.signer.sign(
            request, event.event_id if as_provider else key, event.type, clock.now()
        )
    except ValueError as error:
        raise PermanentError(f"It cannot be signed as {destination.sign_as}: {error}") from None


async def _send(
    session: aiohttp.ClientSession, request: Request, seconds: float, outcome: Outcome
) -> None:
    async with asyncio.timeout(seconds) as limit:
        response = await session.post(
            request.url, data=request.body, headers=request.headers, allow_redirects=False
        )
    async with response:
        outcome.status = status = response.status
        outcome.reply = await _reply(response, limit.when())
    if 200 <= status < 300:
        outcome.verdict = "succeeded"
    else:
        outcome.wait = _retry_after(response.headers.get("Retry-After", ""))
        message = f"The destination answered {status}."
        outcome.fail(Failure(f"HTTP {status}", message, permanent=status in _PERMANENT))


async def _reply(response: aiohttp.ClientResponse, deadline: float | None) -> str:
    """The status decides, so a body that breaks or stalls is kept as far as it came."""
    reply = b""
    with suppress(TimeoutError, aiohttp.ClientError, HttpProcessingError):
        async with asyncio.timeout_at(deadline):
            while len(reply) < _DRAINED_BYTES and (chunk := await response.content.readany()):
                reply += chunk
    return clean(reply[:REPLY_BYTES].decode(errors="replace"), REPLY_BYTES)


def _retry_after(value: str) -> float:
    try:
        seconds = (
            int(value)
            if value.isdigit()
            else parsedate_to_datetime(value).timestamp() - clock.now()
        )
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_WAIT)


def _header_text(text: str) -> str:
    return quote(text, safe=":/@+=")
