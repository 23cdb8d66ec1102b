"""Mailgun signs a time and a random token, and nothing of the event."""

from dataclasses import replace
from hashlib import sha256
from secrets import token_hex
from typing import Any, ClassVar

import msgspec

from hookkeeper.providers.contract import Headers, Identity, Refusal, Request, Seal
from hookkeeper.providers.decoding import decode_as
from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import Layout, text_at
from hookkeeper.providers.scheme import Scheme, check_small_enough_to_decode, check_time, signer
from hookkeeper.providers.times import write_time


class _Signature(msgspec.Struct, rename="kebab"):
    timestamp: str | int
    token: str
    signature: str
    parent_signature: str | None = None


class _Envelope(msgspec.Struct):
    signature: _Signature


class Mailgun(Described):
    title = "Mailgun"
    lifecycles: ClassVar = {
        "message": {
            "accepted": ("delivered", "failed"),
            "failed": ("delivered",),
            "delivered": ("opened", "complained", "unsubscribed"),
            "opened": ("clicked",),
        }
    }
    scheme = Scheme(header="")
    layout = Layout(
        event_id=["event-data.id"],
        type=["event-data.event"],
        created_at="event-data.timestamp",
        account="event-data.account.id",
        object="event-data",
        object_kind="message",
        object_id="event-data.message.headers.message-id",
        status="event-data.event",
    )

    def signs_time(self) -> bool:
        return True

    def verify(self, request: Request, now: float) -> int:
        check_small_enough_to_decode(request.body, 1)
        try:
            claim = decode_as(_Envelope, request.body).signature
        except ValueError:
            detail = "The body is not JSON with a signature's timestamp, token and signature."
            raise Refusal("signature", detail) from None
        signatures = [text.encode() for text in (claim.signature, claim.parent_signature) if text]
        index = signer(self.keys, f"{claim.timestamp}{claim.token}".encode(), signatures, "hex")
        check_time(str(claim.timestamp), "seconds", self.scheme.window, now)
        return index

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        timestamp, token = write_time(now, "seconds"), token_hex(25)
        signature = self.keys[0].sign(f"{timestamp}{token}".encode()).hex()
        fields = decode_as(dict[str, msgspec.Raw], request.body)
        fields["signature"] = {"timestamp": timestamp, "token": token, "signature": signature}
        return self.label(replace(request, body=msgspec.json.encode(fields)), event_id, event_type)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = super().identify(payload, headers, body)
        if identity.event_id and identity.created_at and self.layout is Mailgun.layout:
            # Mailgun's ids are unique only within a day.
            identity.event_id += ":" + write_time(identity.created_at, "rfc3339")[:10]
        return identity

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal:
        signed = [
            text_at(f"signature.{name}", payload, {}) or "" for name in ("timestamp", "token")
        ]
        return Seal(sha256("".join(signed).encode()).digest())
