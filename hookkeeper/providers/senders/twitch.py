"""Twitch EventSub. The message type header is unsigned, so the body decides what a request is."""

from typing import Any

from hookkeeper.providers.contract import Headers, Identity, Reply, Request
from hookkeeper.providers.described import Described, echo
from hookkeeper.providers.layout import Layout, finder, text_at
from hookkeeper.providers.scheme import Scheme, with_headers

_MESSAGE = "twitch-eventsub-message"


class Twitch(Described):
    title = "Twitch"
    scheme = Scheme(
        header=f"{_MESSAGE}-signature",
        signed=f"{{header:{_MESSAGE}-id}}{{timestamp}}{{body}}",
        prefix="sha256=",
        timestamp_header=f"{_MESSAGE}-timestamp",
        timestamp_format="rfc3339",
        window=600,
    )
    layout = Layout(
        event_id=[f"header:{_MESSAGE}-id"],
        type=["subscription.type"],
        created_at=f"header:{_MESSAGE}-timestamp",
        account="subscription.condition.broadcaster_user_id",
        api_version="subscription.version",
        object="event",
        object_id="event.id",
        status="event.status",
    )

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = super().identify(payload, headers, body)
        status = text_at("subscription.status", payload, headers)
        if status not in (None, "enabled") and finder("event|events")(payload, headers) is None:
            identity.type = "revocation"
        return identity

    def handshake(self, request: Request, payload: Any, secret: int) -> Reply | None:
        challenge = text_at("challenge", payload, {})
        return echo(challenge) if challenge else None

    def label(self, request: Request, event_id: str, event_type: str) -> Request:
        kind = "revocation" if event_type == "revocation" else "notification"
        request = with_headers(request, {f"{_MESSAGE}-type": kind})
        return super().label(request, event_id, event_type)
