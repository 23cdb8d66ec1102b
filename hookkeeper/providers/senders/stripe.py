"""Stripe's snapshot events, which hold the object, and thin events, which only name it."""

from dataclasses import replace
from typing import Any

from hookkeeper.providers.contract import Headers, Identity, Snapshot, Transitions
from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import Layout, text_at
from hookkeeper.providers.scheme import Scheme

_UNPAID = ("requires_confirmation", "requires_action", "processing", "requires_capture")
_FAILED_OR_OVER = ("requires_payment_method", "succeeded", "canceled")
# Their ids are names, or can be chosen, so two accounts can have the same one.
_PER_ACCOUNT = frozenset(
    {
        "application",
        "capability",
        "coupon",
        "plan",
        "price",
        "product",
        "reporting.report_type",
        "sku",
    }
)

LIFECYCLES: dict[str, Transitions] = {
    "payment_intent": {
        "requires_payment_method": (*_UNPAID, "succeeded", "canceled"),
        "requires_confirmation": (*_UNPAID[1:], *_FAILED_OR_OVER),
        "requires_action": ("processing", "requires_capture", *_FAILED_OR_OVER),
        "requires_capture": ("processing", *_FAILED_OR_OVER),
        "processing": _FAILED_OR_OVER,
    },
    "invoice": {
        "draft": ("open",),
        "open": ("paid", "void", "uncollectible"),
        "uncollectible": ("paid", "void"),
    },
    "subscription": {
        "incomplete": ("active", "incomplete_expired", "canceled"),
        "trialing": ("active", "paused", "past_due", "canceled"),
        "active": ("past_due", "paused", "trialing", "canceled"),
        "past_due": ("active", "unpaid", "canceled"),
        "unpaid": ("active", "canceled"),
        "paused": ("active", "canceled"),
    },
    "charge": {"pending": ("succeeded", "failed")},
    "refund": {
        "pending": ("requires_action", "succeeded", "failed", "canceled"),
        "requires_action": ("pending", "succeeded", "failed", "canceled"),
        "succeeded": ("failed", "requires_action"),
    },
    "dispute": {
        "warning_needs_response": ("warning_under_review",),
        "warning_under_review": ("warning_closed", "needs_response"),
        "needs_response": ("under_review", "lost", "prevented"),
        "under_review": ("won", "lost"),
        "lost": ("won", "appeal_needs_response"),
        "appeal_needs_response": ("appeal_under_review",),
        "appeal_under_review": ("won", "lost"),
    },
    "checkout.session": {"open": ("complete", "expired")},
}


class Stripe(Described):
    title = "Stripe"
    lifecycles = LIFECYCLES
    volatile_fields = frozenset(
        {
            "client_secret",
            "hosted_invoice_url",
            "invoice_pdf",
            "next_action",
            "receipt_url",
            "url",
            "webhooks_delivered_at",
        }
    )
    scheme = Scheme(
        header="stripe-signature",
        signed="{timestamp}.{body}",
        separator=",",
        prefix="v1=",
        timestamp_prefix="t=",
        window=300,
    )
    layout = Layout(
        event_id=["snapshot_event|id"],
        type=["type"],
        created_at="created",
        environment="livemode",
        account="account|context",
        api_version="api_version",
        object="data.object",
        object_type="data.object.object|related_object.type",
        object_id="data.object.id|related_object.id",
        status="data.object.status",
        amount="data.object.amount|data.object.amount_total|data.object.total"
        "|data.object.amount_due|data.object.amount_paid",
        currency="data.object.currency",
        exponents={"ISK": 2, "UGX": 2, "MGA": 0},
    )
    _thin = replace(layout, object="related_object")

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = self.layout.identify(payload, headers, body)
        if identity.type in ("invoice.upcoming", "v1.invoice.upcoming"):
            # A preview of an invoice, which Stripe does not store.
            identity.object_type = identity.object_id = None
        elif identity.account and identity.object_type in _PER_ACCOUNT:
            identity.object_id = f"{identity.account}:{identity.object_id}"
        return identity

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        identity = self.identify(payload, headers, b"")
        snapshot = self.layout.snapshot(payload, headers, identity)
        if snapshot is None and (snapshot := self._thin.snapshot(payload, headers, identity)):
            snapshot.data, snapshot.url = None, text_at("related_object.url", payload, headers)
        if snapshot and snapshot.type == "subscription":
            snapshot.deleted = False  # "Deleted" means canceled: it can still be fetched.
        return snapshot


def own_id(id: str, account: str | None) -> str:
    """Return the id by which Stripe knows an object, given its record's."""
    return id.removeprefix(f"{account}:") if account else id
