"""The simulated Stripe's HTTP side: authentication, lists, retrieval and errors."""

import math
import time
from urllib.parse import urlencode

import msgspec

from hookkeeper.demo.http_double import Answered, Asked, HttpDouble
from hookkeeper.demo.stripe_double.state import State
from hookkeeper.providers.times import read_time

_KINDS = {
    "/v1/accounts": "account",
    "/v1/charges": "charge",
    "/v1/checkout/sessions": "checkout.session",
    "/v1/customers": "customer",
    "/v1/disputes": "dispute",
    "/v1/events": "event",
    "/v1/invoices": "invoice",
    "/v1/payment_intents": "payment_intent",
    "/v1/refunds": "refund",
    "/v1/subscriptions": "subscription",
    "/v1/webhook_endpoints": "webhook_endpoint",
    "/v2/core/event_destinations": "v2.core.event_destination",
    "/v2/core/events": "v2.core.event",
}
PATHS = {kind: path for path, kind in _KINDS.items()}
_PARAMETERS = {"limit", "starting_after", "page", "status", "created", "include"}
_FILTERS = {"customer": {"email"}, "charge": {"customer"}}
_EVENT_RETENTION = 30 * 86_400


class StripeHttp(HttpDouble):
    def __init__(self, api_key: str, port: int) -> None:
        super().__init__(port)
        self.api_key = api_key
        """Change it to revoke the key in use."""
        self.lag = 0.0
        """Seconds before a new item shows in lists. It can be retrieved at once."""
        self.page_cap = 100
        self.disconnected: set[str] = set()
        """The connected accounts that have revoked the key's access."""
        self.state = State()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        with self.lock:
            self.state.close()

    def error(self, status: int, code: str | None = None) -> Answered:
        kind = "api_error" if status >= 500 else "invalid_request_error"
        code = "rate_limit" if status == 429 else code
        return Answered({"error": {"type": kind, "code": code, "message": "Simulated."}}, status)

    def route(self, asked: Asked) -> Answered:
        if asked.headers.get("authorization") != f"Bearer {self.api_key}":
            return self.error(401)
        if asked.path.startswith("/v2/") and "stripe-version" not in asked.headers:
            return self.error(400, "missing_version")
        account = asked.headers.get("stripe-account") or asked.headers.get("stripe-context")
        if account in self.disconnected:
            return self.error(403, "account_invalid")
        if asked.path in _KINDS:
            return self._list(asked, account)
        path, _, id = asked.path.rpartition("/")
        if path not in _KINDS:
            return self.error(404)
        try:
            item, owner = self.state.find(id)
        except KeyError:
            return self.error(404, "resource_missing")
        if (item["object"], owner) != (_KINDS[path], account):
            return self.error(404, "resource_missing")
        return Answered(item)

    def _list(self, asked: Asked, account: str | None) -> Answered:
        kind, query = _KINDS[asked.path], asked.query
        fields = {name: query[name] for name in _FILTERS.get(kind, ()) if name in query}
        if any(name.partition("[")[0] not in _PARAMETERS for name in query.keys() - fields):
            return self.error(400, "parameter_unknown")
        if not 1 <= (limit := int(query.get("limit", 10))) <= 100:
            return self.error(400, "parameter_invalid_integer")
        limit = min(limit, self.page_cap)
        oldest = time.time() - _EVENT_RETENTION if kind.endswith("event") else 0
        hides_canceled = kind == "subscription" and query.get("status") != "all"
        try:
            rows = self.state.page(
                kind,
                account,
                created=(
                    max(read_time(query.get("created[gte]")) or 0, oldest),
                    read_time(query.get("created[lt]")) or math.inf,
                ),
                stored_before=time.time() - self.lag,
                without_status="canceled" if hides_canceled else None,
                fields=fields,
                after=query.get("starting_after") or query.get("page"),
                limit=limit + 1,
            )
        except KeyError:
            return self.error(400, "resource_missing")
        data, more = [msgspec.Raw(body) for _, body in rows[:limit]], len(rows) > limit
        if asked.path.startswith("/v1/"):
            return Answered({"object": "list", "url": asked.path, "data": data, "has_more": more})
        link = f"{asked.path}?{urlencode({**query, 'page': rows[limit - 1][0]})}" if more else None
        return Answered({"data": data, "next_page_url": link, "previous_page_url": None})
