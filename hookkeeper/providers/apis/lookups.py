"""Asks a provider about one id or email that somebody is looking for."""

from collections.abc import Iterator
from contextlib import suppress

from hookkeeper.providers.apis.client import Call, segment
from hookkeeper.providers.apis.contract import Api, Json
from hookkeeper.providers.apis.errors import Unconfirmed
from hookkeeper.providers.apis.stripe import StripeApi
from hookkeeper.providers.apis.values import as_text
from hookkeeper.providers.contract import Snapshot

EVENT = "event"
_CUSTOMERS, _PAYMENTS_OF_EACH = 3, 10
_STRIPE_TYPES = {
    **dict.fromkeys(("ch", "py"), "charge"),
    **dict.fromkeys(("re", "pyr"), "refund"),
    **dict.fromkeys(("dp", "du"), "dispute"),
    "cs": "checkout.session",
    "cus": "customer",
    "evt": EVENT,
    "in": "invoice",
    "pi": "payment_intent",
    "sub": "subscription",
}


def look_up(api: Api, text: str) -> list[Snapshot] | None:
    """Return what the key's own account has, or None if the API takes no such question."""
    if not isinstance(api, StripeApi):
        types = [type for type in api.object_types if api.can_fetch(Snapshot(type, text, None))]
        return _fetched(api, types, text) if types and "@" not in text else None
    if "@" in text:
        return list(_stripe_customers(api, text))
    if not (type := _STRIPE_TYPES.get(text.partition("_")[0])):
        return None
    if type != EVENT:
        return _fetched(api, [type], text)
    event, _ = api.retrieve(Call(f"/v1/events/{segment(text)}"), text, ("resource_missing",))
    return [Snapshot(EVENT, text, event, as_text(event.get("type")))] if event else []


def _fetched(api: Api, types: list[str], id: str) -> list[Snapshot]:
    for type in types:
        with suppress(Unconfirmed):
            if (found := api.fetch(Snapshot(type, id, None))).data is not None:
                return [found]
    return []


def _stripe_customers(api: Api, email: str) -> Iterator[Snapshot]:
    """Yield each with their newest payments. Stripe compares an email's letter case."""
    for spelling in dict.fromkeys((email, email.lower())):
        for customer in _stripe_list(api, "customer", email=spelling, limit=_CUSTOMERS):
            yield customer
            yield from _stripe_list(api, "charge", customer=customer.id, limit=_PAYMENTS_OF_EACH)


def _stripe_list(api: Api, type: str, **params: str | int) -> list[Snapshot]:
    items: list[Json] = api.client.send(Call(f"/v1/{type}s", params)).data["data"]
    return [Snapshot(type, item["id"], item, as_text(item.get("status"))) for item in items]
