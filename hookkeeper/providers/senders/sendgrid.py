"""SendGrid signs an array of events with ECDSA. The secret is its verification key."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from hookkeeper.providers.batches import as_batch, parse_item, split_array
from hookkeeper.providers.contract import Headers, Request
from hookkeeper.providers.described import Described
from hookkeeper.providers.keys import Key
from hookkeeper.providers.layout import BODY_HASH, Layout
from hookkeeper.providers.public_keys import ECDSA_P256, KeyPair, load_key, new_private_pem
from hookkeeper.providers.scheme import Scheme


class SendGrid(Described):
    title = "SendGrid"
    lifecycles: ClassVar = {
        "message": {
            "processed": ("deferred", "delivered", "bounce", "dropped"),
            "deferred": ("delivered", "bounce"),
            "delivered": ("bounce", "open"),
            "open": ("click", "spamreport", "unsubscribe"),
        }
    }
    scheme = Scheme(
        header="x-twilio-email-event-webhook-signature",
        signed="{timestamp}{body}",
        encoding="base64",
        timestamp_header="x-twilio-email-event-webhook-timestamp",
    )
    layout = Layout(
        event_id=[f"sg_event_id|{BODY_HASH}"],
        type=["event"],
        created_at="timestamp",
        object=".",
        object_kind="message",
        object_id="sg_message_id",
        status="event",
    )

    def key(self, secret: str) -> Key:
        return KeyPair(load_key(secret), ECDSA_P256)

    def new_secret(self) -> str:
        return new_private_pem(ECDSA_P256)

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        batch = replace(request, body=as_batch(request.body))
        return super().sign(batch, event_id, event_type, now)

    def split(self, request: Request) -> Sequence[bytes]:
        return split_array(request.body)

    def parse(self, body: bytes, headers: Headers) -> Any:
        return parse_item(body)
