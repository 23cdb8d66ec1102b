"""Turns one authentic event, delivered or backfilled, into a row. It refuses nothing."""

import hashlib
from typing import Any

import msgspec

from hookkeeper.providers import Headers, Identity
from hookkeeper.settings import Source
from hookkeeper.store.inbox import Arrival, NewEvent
from hookkeeper.store.states import DEAD, HELD, PENDING, UNUSABLE
from hookkeeper.text import as_key, clean

REMOVED = "[removed]"
CREDENTIALS = frozenset({"authorization", "cookie", "proxy-authorization"})


def parse(source: Source, body: bytes, headers: Headers) -> Any:
    """Return the payload, or the ValueError that says why there is none."""
    try:
        return source.sender.parse(body, headers)
    except ValueError as error:
        return error


def admit(
    source: Source,
    body: bytes,
    headers: Headers,
    payload: Any,
    now: float,
    *,
    secret: int | None = None,
    backfilled: bool = False,
    hold: str | None = None,
) -> Arrival:
    """`payload` is what `parse` returned. `hold` is the caller's own reason to hold the event."""
    unreadable = isinstance(payload, ValueError)
    identity = source.sender.identify(None if unreadable else payload, headers, body)
    reason: str | None
    if unreadable or not identity.event_id:
        state, cause = DEAD, UNUSABLE
        reason = str(payload) if unreadable else "The event has no id."
    else:
        reason = _misplaced(source, identity) or hold
        state, cause = HELD if reason else PENDING, ""
    event = NewEvent(
        source.name,
        as_key(identity.event_id or f"sha256:{hashlib.sha256(body).hexdigest()}"),
        clean(identity.type),
        state,
        cause,
        reason and clean(reason, 1000),
        now,
        identity.created_at,
        now,
        backfilled,
        len(body),
        secret,
        identity.account and clean(identity.account),
        identity.api_version and clean(identity.api_version),
        identity.object_type and as_key(identity.object_type),
        identity.object_id and as_key(identity.object_id),
        identity.amount,
        identity.currency,
    )
    # What the provider's own API lists is no replay, and nothing acts on a dead letter.
    bind = source.hold_replays and not backfilled and state != DEAD
    seal = source.sender.seal(payload, headers, body) if bind else None
    return Arrival(event, _storable(headers, source.sender.secret_headers), body, seal)


def _misplaced(source: Source, identity: Identity) -> str | None:
    if identity.environment not in (None, source.environment):
        return (
            f"It is a {identity.environment} event, "
            f"and this source's environment is {source.environment}."
        )
    if source.accounts and identity.account and identity.account not in source.accounts:
        return f"It belongs to the account {identity.account}, which is not one of this source's."
    return None


def _storable(headers: Headers, secret_headers: frozenset[str]) -> str:
    hidden = headers.keys() & (secret_headers | CREDENTIALS)
    return msgspec.json.encode({**headers, **dict.fromkeys(hidden, REMOVED)}).decode()
