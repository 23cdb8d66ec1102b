import json
import re
import time
from datetime import datetime, timedelta, timezone

from hookkeeper.demo.http_double import Answered
from hookkeeper.providers.times import read_time
from tests.doubles.listing import ListingDouble, iso


class ShopifyDouble(ListingDouble):
    scopes = ("read_orders",)
    paging_limit = 25_000

    def add_order(self, *, at=None, amount="10.0"):
        number = 820982911946154500 + len(self.stored)
        order = {
            "id": f"gid://shopify/Order/{number}",
            "legacyResourceId": str(number),
            "name": f"#{1001 + len(self.stored)}",
            "createdAt": iso(at),
            "updatedAt": iso(at),
            "cancelledAt": None,
            "displayFinancialStatus": "PAID",
            "displayFulfillmentStatus": "UNFULFILLED",
            "totalPriceSet": {"shopMoney": {"amount": amount, "currencyCode": "USD"}},
            "currentTotalPriceSet": {"shopMoney": {"amount": amount}},
        }
        return self.store(order, at)

    def webhook(self, order):
        """Return the order as a webhook spells it: in the shop's zone, with two decimals."""

        def local(text):
            zone = timezone(timedelta(hours=-5))
            return text and datetime.fromisoformat(text).astimezone(zone).isoformat()

        price = f"{float(order['totalPriceSet']['shopMoney']['amount']):.2f}"
        return {
            "id": int(order["legacyResourceId"]),
            "created_at": local(order["createdAt"]),
            "updated_at": local(order["updatedAt"]),
            "cancelled_at": local(order["cancelledAt"]),
            "financial_status": order["displayFinancialStatus"].lower(),
            "fulfillment_status": None,
            "currency": "USD",
            "total_price": price,
            "current_total_price": price,
            "line_items": [{"title": "Mug"}],
        }

    def refusal(self, code, **more):
        return Answered(
            {"errors": [{"message": "Simulated.", "extensions": {"code": code}}]} | more
        )

    def throttled(self):
        bucket = {"maximumAvailable": 2000, "currentlyAvailable": 2, "restoreRate": 100}
        cost = {"requestedQueryCost": 52, "throttleStatus": bucket}
        return self.refusal("THROTTLED", extensions={"cost": cost})

    def route(self, asked):
        if asked.headers.get("x-shopify-access-token") != self.api_key:
            return Answered({"errors": "Invalid API key or access token"}, 401)
        body = json.loads(asked.body)
        variables = body["variables"]
        horizon = 0 if "read_all_orders" in self.scopes else time.time() - 60 * 86_400
        if "accessScopes" in body["query"]:
            scopes = [{"handle": scope} for scope in self.scopes]
            return Answered({"data": {"currentAppInstallation": {"accessScopes": scopes}}})
        if "read_orders" not in self.scopes:
            return self.refusal("ACCESS_DENIED")
        if "id" in variables:
            order = self.find("id", variables["id"])
            shown = order and read_time(order["createdAt"]) >= horizon
            return Answered({"data": {"order": order if shown else None}})
        since, until = re.findall(r"created_at:[<>]='([^']+)'", variables["filter"])
        orders = self.listed(max(read_time(since), horizon), until)
        page, cursor = self.page(orders, "id", variables.get("after"), 100)
        if page and orders.index(page[-1]) >= self.paging_limit:
            return self.refusal("BAD_REQUEST")
        info = {"hasNextPage": cursor is not None, "endCursor": page[-1]["id"] if page else None}
        return Answered({"data": {"orders": {"nodes": page, "pageInfo": info}}})
