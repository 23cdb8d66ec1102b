"""Shopify's orders, through GraphQL, rewritten in the shape that its webhooks have."""

import math
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

import msgspec

from hookkeeper.providers.apis import OBJECT_TYPES
from hookkeeper.providers.apis.client import Answer, Call, describe
from hookkeeper.providers.apis.contract import DAY, Api, Facts, Page
from hookkeeper.providers.apis.errors import ApiError, Unavailable, Unconfirmed
from hookkeeper.providers.apis.options import Listing, Paging
from hookkeeper.providers.apis.paging import first_call, identified, walk
from hookkeeper.providers.apis.values import as_text, picked
from hookkeeper.providers.contract import Snapshot
from hookkeeper.providers.money import from_decimal
from hookkeeper.providers.paths import ABSENT, dig
from hookkeeper.providers.times import read_time, write_time

VERSION = "2026-10"
ORDERS_PER_QUERY = 20_000
"""Shopify stops paging at 25,000, so a longer list starts again from the last time seen."""

_FIELDS = """id legacyResourceId name createdAt updatedAt cancelledAt
  displayFinancialStatus displayFulfillmentStatus
  totalPriceSet { shopMoney { amount currencyCode } }
  currentTotalPriceSet { shopMoney { amount } }"""
LIST_QUERY = f"""query($filter: String, $after: String) {{
  orders(first: 100, after: $after, sortKey: CREATED_AT, query: $filter) {{
    nodes {{ {_FIELDS} }} pageInfo {{ hasNextPage endCursor }} }} }}"""
ORDER_QUERY = f"query($id: ID!) {{ order(id: $id) {{ {_FIELDS} }} }}"
SCOPES_QUERY = "query { currentAppInstallation { accessScopes { handle } } }"
_FULFILLMENT = {"FULFILLED": "fulfilled", "PARTIALLY_FULFILLED": "partial", "UNFULFILLED": None}


class ShopifyApi(Api):
    default_rate = 0.5
    object_types = OBJECT_TYPES["shopify"]
    money_fields = frozenset({"total_price", "current_total_price"})

    @property
    def _path(self) -> str:
        return f"/admin/api/{self.options.version or VERSION}/graphql.json"

    def authorize(self, call: Call) -> Call:
        return self.with_headers(call, {"X-Shopify-Access-Token": self._key})

    def inspect(self, answer: Answer) -> None:
        if not answer.response.is_success or not dig(answer.data, "errors"):
            return
        code = dig(answer.data, "errors.0.extensions.code")
        if code == "THROTTLED":
            raise Unavailable("Shopify's rate limit was reached.", 429, _refill_time(answer.data))
        if code == "INTERNAL_SERVER_ERROR":
            raise Unavailable(f"{describe(answer)} with an internal error.")
        if code == "ACCESS_DENIED":
            raise ApiError("The access token lacks the scope read_orders.", 403)
        raise ApiError(f"{describe(answer)} with an error in place of the data.")

    @cached_property
    def _reads_all_orders(self) -> bool:
        scopes = dig(self._ask(SCOPES_QUERY).data, "data.currentAppInstallation.accessScopes")
        return dig(scopes, "[handle=read_all_orders]") is not None

    def object_horizon(self) -> float:
        # An hour short of the 60 days, so that no order slips out of sight during a run.
        return 0 if self._reads_all_orders else time.time() - 60 * DAY + 3600

    def _ask(self, query: str, **variables: str) -> Answer:
        body = {"query": query, "variables": variables}
        return self.client.send(Call(self._path, method="POST", json=body))

    def list_objects(
        self, type: str, account: str | None, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[Snapshot]]:
        since, count, inner = msgspec.json.decode(cursor) if cursor else (start, 0, None)
        while True:
            listing = self._listing(since, end)
            for page in walk(self.client, listing, first_call(listing), inner):
                named = [identified(listing, node) for node in page.items]
                count, inner = count + len(named), page.cursor
                if inner and named and count >= ORDERS_PER_QUERY and named[-1][1] > since:
                    since, count, inner = named[-1][1], 0, None
                states = [_state(node, page.started_at) for node in page.items]
                if page.cursor is None:
                    yield Page(states, None)
                    return
                yield Page(states, msgspec.json.encode([since, count, inner]).decode())
                if inner is None:
                    break

    def _listing(self, start: float, end: float) -> Listing:
        since, until = (write_time(at, "rfc3339") for at in (math.floor(start), math.ceil(end)))
        # Without the quotes, Shopify drops the time of day.
        variables = {"filter": f"created_at:>='{since}' created_at:<='{until}'"}
        return Listing(
            path=self._path,
            method="POST",
            params={"query": LIST_QUERY, "variables": variables},
            items="data.orders.nodes",
            id="legacyResourceId",
            created="createdAt",
            paging=Paging(
                style="cursor",
                param="variables.after",
                next="data.orders.pageInfo.endCursor",
                has_more="data.orders.pageInfo.hasNextPage",
            ),
        )

    def fetch(self, wanted: Snapshot, api_version: str | None = None) -> Snapshot:
        if not self.can_fetch(wanted):
            return super().fetch(wanted)
        if not wanted.id.isdecimal():
            raise Unconfirmed("Shopify's orders have numbers as ids, and this id is not one.")
        shop = self.client.base.host
        if shop.endswith(".myshopify.com") and wanted.account not in (None, shop):
            raise Unconfirmed("This order is of another shop than `api_base` names.")
        answer = self._ask(ORDER_QUERY, id=f"gid://shopify/Order/{wanted.id}")
        node = dig(answer.data, "data.order", ABSENT)
        if as_text(dig(node, "legacyResourceId")) == wanted.id:
            return _state(node, answer.started_at)
        if node is not None:
            raise ApiError(f"{describe(answer)} without the order.")
        created_at = wanted.at if wanted.created else read_time(dig(wanted.data, "created_at"))
        if (created_at or 0) < self.object_horizon():
            raise Unconfirmed("Without read_all_orders, Shopify hides orders over 60 days old.")
        return Snapshot("order", wanted.id, None, at=math.floor(answer.started_at), deleted=True)

    def facts(self, type: str, data: dict[str, Any]) -> Facts:
        names = ("financial_status", "fulfillment_status", "currency", *sorted(self.money_fields))
        fields = picked(data, **{name: name for name in (*names, "cancelled_at")})
        amount, currency = from_decimal(data.get("total_price"), data.get("currency"))
        created_at, updated_at = (read_time(data.get(n)) for n in ("created_at", "updated_at"))
        return Facts(fields, created_at, amount, currency, updated_at)

    def dashboard_url(self, type: str, id: str, account: str | None = None) -> str | None:
        return f"https://{self.client.base.host}/admin/orders/{quote(id, safe='')}"


def _state(node: dict[str, Any], started_at: float) -> Snapshot:
    id = str(node["legacyResourceId"])
    status = (as_text(node.get("displayFinancialStatus")) or "").lower() or None
    data = picked(
        node,
        admin_graphql_api_id="id",
        name="name",
        created_at="createdAt",
        updated_at="updatedAt",
        cancelled_at="cancelledAt",
        currency="totalPriceSet.shopMoney.currencyCode",
        total_price="totalPriceSet.shopMoney.amount",
        current_total_price="currentTotalPriceSet.shopMoney.amount",
    )
    data |= {"id": int(id) if id.isdecimal() else id, "financial_status": status}
    # The other statuses, such as ON_HOLD, have no certain counterpart in a webhook.
    if (fulfillment := str(node.get("displayFulfillmentStatus"))) in _FULFILLMENT:
        data["fulfillment_status"] = _FULFILLMENT[fulfillment]
    at = read_time(node.get("updatedAt")) or math.floor(started_at)
    return Snapshot("order", id, data, status, at)


def _refill_time(reply: Any) -> float | None:
    cost = dig(reply, "extensions.cost")
    try:
        lacking = cost["requestedQueryCost"] - cost["throttleStatus"]["currentlyAvailable"]
        return max(float(lacking / cost["throttleStatus"]["restoreRate"]), 0.1)
    except (TypeError, KeyError, ZeroDivisionError):
        return None
