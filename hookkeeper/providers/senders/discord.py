"""Discord's interactions and webhook events, signed with Ed25519. The secret is the public key."""

from dataclasses import replace
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from hookkeeper.providers.contract import Headers, Identity, Reply, Request
from hookkeeper.providers.decoding import decode_json
from hookkeeper.providers.described import JSON, Described, json_reply
from hookkeeper.providers.keys import Key
from hookkeeper.providers.layout import BODY_HASH, Layout, finder, text_at
from hookkeeper.providers.public_keys import ED25519, KeyPair, load_key, new_private_pem
from hookkeeper.providers.scheme import Scheme

_NO_CONTENT = Reply(204, content_type=JSON)
# Each interaction is deferred, so that a handler can follow it up with its token.
_INTERACTIONS: dict[str | None, tuple[str, Reply]] = {
    "2": ("command", json_reply({"type": 5})),
    "3": ("component", json_reply({"type": 6})),
    "4": ("autocomplete", json_reply({"type": 8, "data": {"choices": []}})),
    "5": ("modal_submit", json_reply({"type": 5})),
}
_FIRST_SNOWFLAKE_MILLISECONDS = 1_420_070_400_000


class Discord(Described):
    title = "Discord"
    scheme = Scheme(
        header="x-signature-ed25519",
        signed="{timestamp}{body}",
        timestamp_header="x-signature-timestamp",
    )
    layout = Layout(
        event_id=[f"id|{BODY_HASH}"],
        type=["event.type"],
        created_at="event.timestamp",
        account="application_id",
        object="event.data",
        object_id="event.data.id",
        first=("_CREATE",),
        last=("_DELETE",),
    )

    def key(self, secret: str) -> Key:
        key = load_key(secret, lambda text: Ed25519PublicKey.from_public_bytes(bytes.fromhex(text)))
        return KeyPair(key, ED25519)

    def new_secret(self) -> str:
        return new_private_pem(ED25519)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = super().identify(payload, headers, body)
        if interaction := _INTERACTIONS.get(text_at("type", payload, headers)):
            created_at = _snowflake_time(text_at("id", payload, headers) or "")
            return replace(identity, type=f"interaction.{interaction[0]}", created_at=created_at)
        if identity.object_id:
            identity.object_type = identity.type.rpartition("_")[0].lower() or identity.type
        return identity

    def handshake(self, request: Request, payload: Any, secret: int) -> Reply | None:
        """Type 1 is a ping among interactions, but a real event among webhook events."""
        kind = text_at("type", payload, {})
        if kind == "1" and finder("event")(payload, {}) is None:
            return json_reply({"type": 1})
        return _NO_CONTENT if kind == "0" else None

    def acknowledgement(self, request: Request) -> Reply:
        try:
            interaction = _INTERACTIONS.get(text_at("type", decode_json(request.body), {}))
        except ValueError:
            return _NO_CONTENT
        return interaction[1] if interaction else _NO_CONTENT


def _snowflake_time(snowflake: str) -> float | None:
    if not (snowflake.isdecimal() and len(snowflake) <= 20):
        return None
    return ((int(snowflake) >> 22) + _FIRST_SNOWFLAKE_MILLISECONDS) / 1000
