"""Slack's events (JSON), slash commands (a form) and interactions (JSON inside a form)."""

from typing import Any

from hookkeeper.providers.contract import Headers, Identity, Reply, Request
from hookkeeper.providers.decoding import (
    decode_form,
    decode_json_or_payload_field,
    looks_like_json,
)
from hookkeeper.providers.described import FORM, Described, echo
from hookkeeper.providers.layout import Layout, body_hash, text_at
from hookkeeper.providers.scheme import Scheme, with_headers

_LONGEST_SSL_CHECK = 1024


class Slack(Described):
    title = "Slack"
    scheme = Scheme(
        header="x-slack-signature",
        signed="v0:{timestamp}:{body}",
        prefix="v0=",
        timestamp_header="x-slack-request-timestamp",
        window=300,
    )
    layout = Layout(
        event_id=["event_id"],
        type=["event.type|type|command"],
        created_at="event_time|action_ts|actions.0.action_ts",
        account="team_id|team.id",
    )

    def parse(self, body: bytes, headers: Headers) -> Any:
        if looks_like_json(body) or body.startswith(b"payload="):
            return decode_json_or_payload_field(body)
        form = decode_form(body)
        if "command" not in form:
            raise ValueError("The body is not JSON, a slash command or an interaction.")
        return form

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = self.layout.identify(payload, headers, body)
        # Only event callbacks have an id.
        if identity.event_id is None and text_at("type|command", payload, headers) not in (
            None,
            "event_callback",
        ):
            identity.event_id = body_hash(body)
        return identity

    def probe(self, request: Request) -> Reply | None:
        if len(request.body) < _LONGEST_SSL_CHECK and not looks_like_json(request.body):
            return Reply() if b"ssl_check=1" in request.body.split(b"&") else None
        return None

    def handshake(self, request: Request, payload: Any, secret: int) -> Reply | None:
        if text_at("type", payload, {}) != "url_verification":
            return None
        return echo(text_at("challenge", payload, {}) or "")

    def label(self, request: Request, event_id: str, event_type: str) -> Request:
        if not looks_like_json(request.body):
            return with_headers(request, {"content-type": FORM})
        return super().label(request, event_id, event_type)
