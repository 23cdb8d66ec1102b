"""Shopify signs only the body, which is the resource. Its id, topic and shop are in headers."""

from dataclasses import replace
from hashlib import sha256
from typing import Any, ClassVar

from hookkeeper.providers.contract import Headers, Identity, Request, Seal
from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import Layout, text_at
from hookkeeper.providers.scheme import Scheme

_BARE_SIGNATURE = "shopify-hmac-sha256"
_IDS = {"id", "admin_graphql_api_id"}
_RETRY_PERIOD = 4 * 3600 + 600
_ENDINGS = ("/delete", "/redact", "/uninstalled")
# What an order must say of itself to fit a topic. Shopify may send a state from a little later.
_ORDER_STATES = {
    "orders/paid": ("financial_status", {"paid", "partially_refunded", "refunded"}),
    "orders/fulfilled": ("fulfillment_status", {"fulfilled"}),
    "orders/partially_fulfilled": ("fulfillment_status", {"partial", "fulfilled"}),
}
# The resources whose topics are named as their type is in `admin_graphql_api_id`.
_RESOURCES = {"customer", "draftorder", "fulfillment", "order", "product", "refund", "shop"}


def _header(name: str) -> str:
    """Deliveries of the "Events" kind drop the `X-`."""
    return f"header:x-shopify-{name}|header:shopify-{name}"


class Shopify(Described):
    title = "Shopify"
    lifecycles: ClassVar = {
        "order": {
            "pending": ("authorized", "partially_paid", "paid", "voided", "expired"),
            "authorized": ("partially_paid", "paid", "voided", "expired"),
            "partially_paid": ("paid", "partially_refunded", "refunded"),
            "paid": ("partially_refunded", "refunded"),
            "partially_refunded": ("refunded",),
        }
    }
    fetched_fields = frozenset(
        {
            *_IDS,
            *("name", "created_at", "updated_at", "cancelled_at"),
            *("currency", "total_price", "current_total_price"),
            *("financial_status", "fulfillment_status"),
        }
    )
    secret_headers = frozenset({_BARE_SIGNATURE})
    scheme = Scheme(header="x-shopify-hmac-sha256", encoding="base64")
    layout = Layout(
        event_id=[_header("webhook-id")],
        type=[_header("topic")],
        created_at=f"{_header('triggered-at')}|updated_at",
        account=_header("shop-domain"),
        api_version=_header("api-version"),
        object=".",
        object_id="id",
        status="financial_status|status",
        updated_at="updated_at",
        first=("/create",),
        last=("/delete",),
        amount="total_price",
        currency="currency",
        amount_is_decimal=True,
    )

    def verify(self, request: Request, now: float) -> int:
        if _BARE_SIGNATURE in request.headers:
            return replace(self.scheme, header=_BARE_SIGNATURE).verify(request, self.keys, now)
        return super().verify(request, now)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = super().identify(payload, headers, body)
        if identity.object_id:
            identity.object_type = identity.type.partition("/")[0].removesuffix("s")
        if text_at("test", payload, headers) == "true":
            identity.environment = "test"
        return identity

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal | None:
        """One change to an order sends the same body as created, paid and updated.

        So a body may come again under another topic, but only one that it bears out. An update
        cut down to its id is the same every time, and has no state for a replay to misuse.
        """
        topic = text_at(_header("topic"), payload, headers) or ""
        fields = payload if type(payload) is dict else {}
        if "/update" in topic and fields and fields.keys() <= _IDS:
            return None
        shared = _is_of_resource(fields, topic) and _has_state_for(fields, topic)
        return Seal(sha256(body).digest(), topic, _RETRY_PERIOD if shared else 0)


def _is_of_resource(fields: dict[str, Any], topic: str) -> bool:
    if not (id := text_at("admin_graphql_api_id", fields, {})):
        return True
    own = id.removeprefix("gid://shopify/").partition("/")[0].lower()
    named = topic.partition("/")[0].removesuffix("s").replace("_", "")
    return own == named or _RESOURCES.isdisjoint((own, named))


def _has_state_for(fields: dict[str, Any], topic: str) -> bool:
    """A subscription can leave fields out, so an absent one says nothing against a topic."""
    if topic.endswith(_ENDINGS):
        return "updated_at" not in fields
    if topic == "orders/cancelled":
        return fields.get("cancelled_at", True) is not None
    name, states = _ORDER_STATES.get(topic, (None, ()))
    return name not in fields or str(fields[name]) in states
