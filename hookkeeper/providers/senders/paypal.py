"""PayPal signs a transmission's id and time, our webhook id, and a CRC-32 of the body.

The secret is the webhook id. A PEM key after it is used instead of PayPal's certificate.
"""

import base64
from collections.abc import Sequence
from typing import Any, ClassVar
from uuid import uuid4
from zlib import crc32

from hookkeeper.providers.contract import (
    Environment,
    Headers,
    Options,
    Refusal,
    Request,
    Seal,
    Snapshot,
)
from hookkeeper.providers.described import Described
from hookkeeper.providers.keys import ENCODINGS, Key
from hookkeeper.providers.layout import Layout, body_seal
from hookkeeper.providers.paypal_certificates import Certificates
from hookkeeper.providers.public_keys import RSA_SHA256, KeyPair, load_key, new_private_pem
from hookkeeper.providers.scheme import (
    Scheme,
    check_time,
    mismatch,
    required_header,
    wire_bytes,
    with_headers,
)
from hookkeeper.providers.times import write_time

_ID, _TIME = "paypal-transmission-id", "paypal-transmission-time"
_CERTIFICATE, _ALGORITHM = "paypal-cert-url", "paypal-auth-algo"
_SIMULATOR = "WEBHOOK_ID"


class PayPal(Described):
    title = "PayPal"
    lifecycles: ClassVar = {
        "capture": {
            "PENDING": ("COMPLETED", "DECLINED", "FAILED"),
            "COMPLETED": ("PARTIALLY_REFUNDED", "REFUNDED"),
            "PARTIALLY_REFUNDED": ("REFUNDED",),
        },
        "refund": {"PENDING": ("COMPLETED", "FAILED", "CANCELLED")},
        "checkout-order": {
            "CREATED": ("SAVED", "PAYER_ACTION_REQUIRED", "APPROVED", "VOIDED"),
            "PAYER_ACTION_REQUIRED": ("APPROVED", "VOIDED"),
            "APPROVED": ("SAVED", "COMPLETED", "VOIDED"),
            "SAVED": ("COMPLETED", "VOIDED"),
        },
    }
    volatile_fields = frozenset({"links"})
    scheme = Scheme(header="paypal-transmission-sig")
    layout = Layout(
        event_id=["id"],
        type=["event_type"],
        created_at="create_time",
        account="resource.payee.merchant_id",
        api_version="resource_version",
        object="resource",
        object_type="resource_type",
        object_id="resource.id|resource.dispute_id",
        status="resource.status|resource.state",
        updated_at="resource.update_time",
        first=(".CREATED",),
        last=(".DELETED",),
        amount="resource.amount.value|resource.amount.total",
        currency="resource.amount.currency_code|resource.amount.currency",
        amount_is_decimal=True,
    )

    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        super().__init__(secrets, options, environment)
        self.certificates = Certificates(environment)
        self._webhooks = [_webhook(secret) for secret in secrets]
        if environment == "live" and any(name == _SIMULATOR for name, _ in self._webhooks):
            raise ValueError(f"Anyone can sign for {_SIMULATOR} with PayPal's simulator.")

    def new_secret(self) -> str:
        return f"REHEARSAL\n{new_private_pem(RSA_SHA256)}"

    def must_fetch(self, request: Request) -> bool:
        pinned = all(key for _, key in self._webhooks)
        return not pinned and self.certificates.must_fetch(request.headers.get(_CERTIFICATE, ""))

    def signs_time(self) -> bool:
        return True

    def verify(self, request: Request, now: float) -> int:
        signature = [wire_bytes(required_header(request.headers, self.scheme.header))]
        if required_header(request.headers, _ALGORITHM) != "SHA256withRSA":
            raise Refusal("header", f"The {_ALGORITHM} header is not SHA256withRSA.")
        url = required_header(request.headers, _CERTIFICATE)
        for index, (webhook_id, pinned) in enumerate(self._webhooks):
            message = _message(request, webhook_id)
            key = pinned or self.certificates.key(url, now)
            if key.signed(message, signature, ENCODINGS["base64"]):
                check_time(request.headers[_TIME], "rfc3339", self.scheme.window, now)
                return index
        raise mismatch()

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        webhook_id, key = self._webhooks[0]
        if key is None:
            raise ValueError("Only PayPal can sign for a webhook id. Use its simulator.")
        own_url = f"https://api.{self.certificates.domain}/v1/notifications/certs/own-key"
        headers = {
            _ID: str(uuid4()),
            _TIME: write_time(int(now), "rfc3339"),
            _ALGORITHM: "SHA256withRSA",
            _CERTIFICATE: request.headers.get(_CERTIFICATE, own_url),
        }
        request = with_headers(self.label(request, event_id, event_type), headers)
        signature = base64.b64encode(key.sign(_message(request, webhook_id))).decode()
        return with_headers(request, {self.scheme.header: signature})

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        if snapshot := super().snapshot(payload, headers):
            snapshot.version = version_of(snapshot.type, snapshot.status)
            if snapshot.at and "update_time" not in (snapshot.data or ()):
                snapshot.at //= 1  # An event's time has milliseconds, and `update_time` has none.
        return snapshot

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal | None:
        """Another body with the same CRC-32 is easily made, so a transmission is one event."""
        return body_seal(wire_bytes(headers[_ID])) if _ID in headers else None


def version_of(type: str, status: str | None) -> int | None:
    """An order that has ended outranks one that has not.

    An order often lacks `update_time`, and its event's time can be later than its next change.
    """
    if type != "checkout-order" or status is None:
        return None
    return 2 if status in ("COMPLETED", "VOIDED") else 1


def _webhook(secret: str) -> tuple[str, Key | None]:
    webhook_id, dashes, pem = secret.partition("-----BEGIN")
    if not webhook_id.strip():
        raise ValueError("The secret must start with the webhook's id.")
    return webhook_id.strip(), KeyPair(load_key(dashes + pem), RSA_SHA256) if pem else None


def _message(request: Request, webhook_id: str) -> bytes:
    sent = [required_header(request.headers, name) for name in (_ID, _TIME)]
    return wire_bytes("|".join([*sent, webhook_id, str(crc32(request.body))]))
