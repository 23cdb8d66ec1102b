"""Distinct, signed Stripe events. Each is about its own charge, and shares its random suffix."""

import hmac
import json
import secrets
import time

from benchmarks.load import post

SECRET = "whsec_benchmark"
EVENT_TYPE = "charge.succeeded"

_ADDRESS = {
    "city": "Portland",
    "country": "US",
    "line1": "100 Example Street",
    "line2": "Suite 4",
    "postal_code": "97201",
    "state": "OR",
}
_CARD = {
    "amount_authorized": 4900,
    "authorization_code": "482913",
    "brand": "visa",
    "checks": {
        "address_line1_check": "pass",
        "address_postal_code_check": "pass",
        "cvc_check": "pass",
    },
    "country": "US",
    "exp_month": 8,
    "exp_year": 2031,
    "extended_authorization": {"status": "disabled"},
    "fingerprint": "%(customer)s",
    "funding": "credit",
    "incremental_authorization": {"status": "unavailable"},
    "last4": "4242",
    "multicapture": {"status": "unavailable"},
    "network": "visa",
    "network_token": {"used": False},
    "overcapture": {"maximum_amount_capturable": 4900, "status": "unavailable"},
    "regulated_status": "unregulated",
    **dict.fromkeys(["installments", "mandate", "three_d_secure", "wallet"]),
}
_SMALL_CHARGE = {
    "id": "ch_%(suffix)s",
    "object": "charge",
    "amount": 4900,
    "created": "NOW",
    "currency": "usd",
    "customer": "cus_%(customer)s",
    "status": "succeeded",
}
_CHARGE = _SMALL_CHARGE | {
    "amount_captured": 4900,
    "amount_refunded": 0,
    "balance_transaction": "txn_%(suffix)s",
    "billing_details": {
        "address": _ADDRESS,
        "email": "customer-%(customer)s@example.com",
        "name": "Customer %(customer)s",
        "phone": None,
    },
    "calculated_statement_descriptor": "EXAMPLE SHOP",
    "captured": True,
    "description": "Annual plan, one seat",
    "disputed": False,
    "fraud_details": {},
    "livemode": True,
    "metadata": {"order_id": "order-%(suffix)s", "channel": "web"},
    "outcome": {
        "network_status": "approved_by_network",
        "reason": None,
        "risk_level": "normal",
        "risk_score": 12,
        "seller_message": "Payment complete.",
        "type": "authorized",
    },
    "paid": True,
    "payment_intent": "pi_%(suffix)s",
    "payment_method": "pm_%(customer)s",
    "payment_method_details": {"card": _CARD, "type": "card"},
    "receipt_email": "customer-%(customer)s@example.com",
    "receipt_url": "https://pay.example.com/receipts/payment/%(suffix)s%(customer)s%(suffix)s",
    "refunded": False,
    "shipping": {"address": _ADDRESS, "carrier": None, "name": "Customer %(customer)s"},
    **dict.fromkeys(["application", "application_fee", "application_fee_amount", "destination"]),
    **dict.fromkeys(["dispute", "failure_balance_transaction", "failure_code", "failure_message"]),
    **dict.fromkeys(["on_behalf_of", "receipt_number", "review", "source", "source_transfer"]),
    **dict.fromkeys(["statement_descriptor", "statement_descriptor_suffix", "transfer_group"]),
}


def _template(charge: dict, indent: int | None) -> str:
    event = {
        "id": "evt_%(suffix)s",
        "object": "event",
        "api_version": "2025-03-31.basil",
        "created": "NOW",
        "data": {"object": charge},
        "livemode": True,
        "pending_webhooks": 1,
        "request": {"id": "req_%(customer)s", "idempotency_key": None},
        "type": EVENT_TYPE,
    }
    return json.dumps(event, indent=indent).replace('"NOW"', "%(now)d")


FULL = _template(_CHARGE, indent=2)  # 4 kB, indented as Stripe sends it.
SMALL = _template(_SMALL_CHARGE, indent=None)
TINY = (  # 200 bytes.
    '{"id":"evt_%(suffix)s","type":"charge.succeeded","livemode":true,"created":%(now)d,'
    '"data":{"object":{"id":"ch_%(suffix)s","object":"charge","amount":4900,"currency":"usd"}}}'
)


def huge() -> str:
    """Return a template of 1 MB: a charge with thousands of items, each with an id of its own."""
    items = [
        _SMALL_CHARGE | {"id": f"li_{secrets.token_hex(12)}", "object": "item", "customer": None}
        for _ in range(3900)
    ]
    return _template(_CHARGE | {"items": {"object": "list", "data": items}}, indent=2)


def body(suffix: str, now: float, template: str = FULL) -> bytes:
    return (template % {"suffix": suffix, "customer": suffix[:-15:-1], "now": now}).encode()


def signed_request(path: str, body: bytes) -> bytes:
    now = int(time.time())
    signature = hmac.digest(SECRET.encode(), b"%d.%s" % (now, body), "sha256").hex()
    headers = {
        "Accept": "*/*; q=0.5, application/json",
        "Cache-Control": "no-cache",
        "Content-Type": "application/json; charset=utf-8",
        "Stripe-Signature": f"t={now},v1={signature}",
        "User-Agent": "Stripe/1.0 (+https://stripe.com/docs/webhooks)",
    }
    return post(path, body, headers)


def build(path: str, count: int, template: str = FULL) -> tuple[list[str], list[bytes]]:
    """Return the suffixes of `count` new events, and the requests that deliver them."""
    suffixes = [secrets.token_hex(12) for _ in range(count)]
    now = time.time()
    return suffixes, [signed_request(path, body(each, now, template)) for each in suffixes]


def suffix(stripe_id: str) -> str:
    return stripe_id.partition("_")[2]
