"""What matters in each of Stripe's objects, read alike from every API version's shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hookkeeper.providers.apis.contract import Facts
from hookkeeper.providers.apis.values import as_text
from hookkeeper.providers.money import as_integer, from_minor_units
from hookkeeper.providers.paths import ABSENT, dig
from hookkeeper.providers.senders.stripe import Stripe
from hookkeeper.providers.times import read_time


@dataclass(frozen=True, slots=True)
class Resource:
    path: str
    page: str | None
    """Its section of Stripe's dashboard."""
    amount: str | None
    fields: str
    events: Mapping[str | None, str]
    """For each status, the events that announce it. None stands for the other statuses."""


RESOURCES = {
    "charge": Resource(
        "charges",
        "payments",
        "amount",
        "status amount amount_captured amount_refunded currency captured paid refunded "
        "customer payment_intent",
        {
            "pending": "charge.pending",
            "failed": "charge.failed charge.expired",
            None: "charge.succeeded",
        },
    ),
    "payment_intent": Resource(
        "payment_intents",
        "payments",
        "amount",
        "status amount amount_received currency customer",
        {
            "requires_confirmation": "",
            "requires_action": "payment_intent.requires_action",
            "requires_capture": "payment_intent.amount_capturable_updated",
            "processing": "payment_intent.processing",
            "succeeded": "payment_intent.succeeded",
            "canceled": "payment_intent.canceled",
            None: "payment_intent.created",
        },
    ),
    "invoice": Resource(
        "invoices",
        "invoices",
        "total",
        "status total amount_due amount_paid amount_remaining currency customer subscription",
        {
            "open": "invoice.finalized",
            "paid": "invoice.paid invoice.payment_succeeded",
            "void": "invoice.voided",
            "uncollectible": "invoice.marked_uncollectible",
            None: "invoice.created",
        },
    ),
    "subscription": Resource(
        "subscriptions",
        "subscriptions",
        None,
        "status currency customer cancel_at cancel_at_period_end current_period_end trial_end",
        {
            "canceled": "customer.subscription.deleted",
            None: "customer.subscription.created customer.subscription.updated",
        },
    ),
    "customer": Resource(
        "customers",
        "customers",
        None,
        "email name balance",
        {None: "customer.created customer.updated"},
    ),
    "refund": Resource(
        "refunds",
        None,
        "amount",
        "status amount currency charge payment_intent",
        {"failed": "refund.failed refund.updated", None: "refund.created refund.updated"},
    ),
    "dispute": Resource(
        "disputes",
        "disputes",
        "amount",
        "status amount currency charge reason",
        {
            "won": "charge.dispute.closed",
            "lost": "charge.dispute.closed",
            "warning_closed": "charge.dispute.closed",
            None: "charge.dispute.created charge.dispute.updated",
        },
    ),
    "checkout.session": Resource(
        "checkout/sessions",
        None,
        "amount_total",
        "status payment_status amount_total currency customer payment_intent subscription",
        {"complete": "checkout.session.completed", "expired": "checkout.session.expired", None: ""},
    ),
}
MONEY_FIELDS = frozenset(
    name
    for resource in RESOURCES.values()
    for name in resource.fields.split()
    if name.startswith(("amount", "total", "balance"))
)
_MOVED = {
    "current_period_end": "items.data.0.current_period_end",
    "subscription": "parent.subscription_details.subscription",
}
_FIELDS = {type: resource.fields.split() for type, resource in RESOURCES.items()}


def facts(type: str, data: dict[str, Any]) -> Facts:
    fields = {}
    for name in _FIELDS.get(type, ()):
        value = data[name] if name in data else dig(data, _MOVED.get(name), ABSENT)
        if value is not ABSENT:
            fields[name] = value.get("id") if isinstance(value, dict) else value
    items = dig(data, "items.data")
    if type == "subscription" and isinstance(items, list) and not dig(data, "items.has_more"):
        fields["items"] = ", ".join(sorted(map(_subscription_item, items)))
    currency = as_text(data.get("currency"))
    amount = dig(data, RESOURCES[type].amount) if type in RESOURCES else None
    return Facts(
        fields,
        read_time(data.get("created")),
        money(amount, currency),
        currency and currency.upper(),
    )


def money(amount: Any, currency: str | None) -> int | None:
    return from_minor_units(as_integer(amount), currency, Stripe.layout.exponents)[0]


def _subscription_item(item: Any) -> str:
    price = dig(item, "price.id") or dig(item, "plan.id") or dig(item, "price")
    return f"{dig(item, 'quantity') or 1} x {price}"


def announces(type: str, data: dict[str, Any] | None) -> Sequence[str] | None:
    if type not in RESOURCES:
        return None
    events = RESOURCES[type].events
    if data is None:
        return " ".join(events.values()).split()
    return events.get(as_text(data.get("status")), events[None]).split()
