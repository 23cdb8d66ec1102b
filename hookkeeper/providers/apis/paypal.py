"""PayPal's list of events, and its captures, refunds and orders, which have no list."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from hookkeeper.providers.apis import OBJECT_TYPES
from hookkeeper.providers.apis.client import Answer, Call, basic, describe, segment
from hookkeeper.providers.apis.contract import (
    DAY,
    Api,
    Facts,
    Feed,
    ListedEvent,
    Page,
    Subscription,
)
from hookkeeper.providers.apis.errors import ApiError, Unavailable, Unconfirmed
from hookkeeper.providers.apis.options import Listing, Paging
from hookkeeper.providers.apis.paging import first_call, identified, walk
from hookkeeper.providers.apis.values import as_text, picked
from hookkeeper.providers.contract import Snapshot
from hookkeeper.providers.money import from_decimal
from hookkeeper.providers.paths import dig
from hookkeeper.providers.senders.paypal import version_of
from hookkeeper.providers.times import read_time

_TOKEN_PATH = "/v1/oauth2/token"
_PATHS = {
    "capture": "/v2/payments/captures",
    "refund": "/v2/payments/refunds",
    "checkout-order": "/v2/checkout/orders",
}
_EVENTS = Listing(
    path="/v1/notifications/webhooks-events",
    params={"page_size": 100},
    items="events",
    empty_omits_items=True,
    error="debug_id",
    paging=Paging(style="next_url", next="links[rel=next].href", rehost=True),
    created="create_time",
    since_param="start_time",
    until_param="end_time",
)


class PayPalApi(Api):
    event_retention = 30 * DAY  # PayPal states none, so nothing older counts as checked.
    object_types = unlisted_types = OBJECT_TYPES["paypal"]
    money_fields = frozenset({"amount"})

    _token = ""
    _token_ends = 0.0
    _token_worked = False

    def usual_base(self) -> str:
        return f"https://api-m.{self._sandbox}paypal.com"

    @property
    def _sandbox(self) -> str:
        return "sandbox." if self.provider.environment == "test" else ""

    def authorize(self, call: Call) -> Call:
        if time.monotonic() >= self._token_ends:
            headers = {"Authorization": basic(f"{self.options.client_id}:{self._key}")}
            form = {"grant_type": "client_credentials"}
            answer = self.client.send_once(Call(_TOKEN_PATH, {}, "POST", None, form, headers))
            token, lifetime = dig(answer.data, "access_token"), dig(answer.data, "expires_in")
            if not (isinstance(token, str) and isinstance(lifetime, int)):
                raise ApiError(f"{describe(answer)} without a token.")
            self._token, self._token_ends = token, time.monotonic() + lifetime * 0.9
            self._token_worked = False
        return self.with_headers(call, {"Authorization": f"Bearer {self._token}"})

    def inspect(self, answer: Answer) -> None:
        if answer.response.request.url.path.endswith(_TOKEN_PATH):
            return
        if answer.response.status_code != 401:
            self._token_worked = True
            return
        self._token_ends = 0
        if self._token_worked:
            raise Unavailable("PayPal ended the access token early.", 401, wait=0)

    def subscription(self, path: str) -> Subscription | None:
        listing = Listing(
            path="/v1/notifications/webhooks",
            items="webhooks",
            empty_omits_items=True,
            paging=Paging(style="single"),
        )
        found = self.endpoints(listing, first_call(listing), "url", path)
        if len(found) != 1:
            return None
        return Subscription([str(dig(type, "name")) for type in found[0].get("event_types") or ()])

    def feeds(self, types: Sequence[str], accounts: Sequence[str | None]) -> Sequence[Feed]:
        return (Feed(),)

    def list_events(
        self, feed: Feed, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[ListedEvent]]:
        for page in walk(self.client, _EVENTS, first_call(_EVENTS, start, end), cursor):
            yield Page(
                [self.listed(it, *identified(_EVENTS, it)) for it in page.items], page.cursor
            )

    def fetch(self, wanted: Snapshot, api_version: str | None = None) -> Snapshot:
        if not self.can_fetch(wanted):
            return super().fetch(wanted)
        if "state" in (wanted.data or {}):
            raise Unconfirmed("This object is of PayPal's older API, which is not asked.")
        call = Call(f"{_PATHS[wanted.type]}/{segment(wanted.id)}")
        data, started_at = self.retrieve(call, wanted.id, ("RESOURCE_NOT_FOUND",))
        unpaid = wanted.type == "checkout-order" and dig(wanted.data, "status") != "COMPLETED"
        if data is None and unpaid:
            raise Unconfirmed("PayPal stops showing an order that was not paid.")
        # Not `update_time`, which an order often lacks and a refund of a capture may not move.
        status, at = as_text(dig(data, "status")), math.floor(started_at)
        version = version_of(wanted.type, status)
        return Snapshot(wanted.type, wanted.id, data, status, at, version, deleted=data is None)

    def facts(self, type: str, data: dict[str, Any]) -> Facts:
        money = "purchase_units.0.amount" if type == "checkout-order" else "amount"
        fields = picked(
            data, status="status", amount=f"{money}.value", currency=f"{money}.currency_code"
        )
        amount, currency = from_decimal(fields.get("amount"), fields.get("currency"))
        created_at, updated_at = (read_time(data.get(n)) for n in ("create_time", "update_time"))
        return Facts(fields, created_at, amount, currency, updated_at)

    def mentions(self, item: dict[str, Any]) -> Sequence[str]:
        links = dig(item, "resource.links[rel=up].href"), dig(item, "resource.id")
        order = dig(item, "resource.supplementary_data.related_ids.order_id")
        return [text.rpartition("/")[2] for text in (*links, order) if isinstance(text, str)]

    def implied_by(self, type: str, status: str | None) -> str | None:
        refunded = type == "capture" and status in ("PARTIALLY_REFUNDED", "REFUNDED")
        return "PAYMENT.CAPTURE.REFUNDED" if refunded else None  # Its resource is the refund.

    def dashboard_url(self, type: str, id: str, account: str | None = None) -> str | None:
        if type not in ("capture", "refund"):
            return None
        return f"https://www.{self._sandbox}paypal.com/activity/payment/{quote(id, safe='')}"
