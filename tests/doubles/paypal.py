from base64 import b64encode
from urllib.parse import urlencode

from hookkeeper.demo.http_double import Answered
from tests.doubles.listing import ListingDouble, iso

CLIENT_ID = "client-1"
PATHS = {
    "capture": "/v2/payments/captures",
    "refund": "/v2/payments/refunds",
    "checkout-order": "/v2/checkout/orders",
}
ERRORS = {404: "RESOURCE_NOT_FOUND", 429: "RATE_LIMIT_REACHED", 401: "AUTHENTICATION_FAILURE"}


class PayPalDouble(ListingDouble):
    token = "token-1"

    def __init__(self):
        super().__init__()
        self.resources = {}
        self.webhooks = []

    def add_event(self, event_type, kind, *, at=None, value="10.00", status="COMPLETED"):
        number = len(self.stored)
        money = {"amount": {"currency_code": "USD", "value": value}}
        resource = {"id": f"R{number:016}", "status": status, "create_time": iso(at)}
        resource |= {"update_time": iso(at)}
        resource |= {"purchase_units": [money]} if kind == "checkout-order" else money
        self.resources[f"{PATHS[kind]}/{resource['id']}"] = dict(resource)
        event = {
            "id": f"WH-{number:017}",
            "create_time": iso(at),
            "event_type": event_type,
            "event_version": "1.0",
            "resource_type": kind,
            "resource_version": "2.0",
            "resource": resource,
        }
        return self.store(event, at)

    def error(self, status):
        name = ERRORS.get(status, "INTERNAL_SERVER_ERROR")
        return Answered({"name": name, "message": "Simulated.", "debug_id": "1"}, status)

    def route(self, asked):
        if asked.path == "/v1/oauth2/token":
            expected = b64encode(f"{CLIENT_ID}:{self.api_key}".encode()).decode()
            sent = asked.headers["authorization"], asked.body
            if sent != (f"Basic {expected}", b"grant_type=client_credentials"):
                return Answered({"error": "invalid_client"}, 401)
            return Answered({"access_token": self.token, "expires_in": 32400})
        if not self.has_bearer(asked, self.token):
            return self.error(401)
        if asked.path == "/v1/notifications/webhooks":
            return Answered({"webhooks": self.webhooks})
        if asked.path == "/v1/notifications/webhooks-events":
            return self._events(asked)
        resource = self.resources.get(asked.path)
        return Answered(resource) if resource else self.error(404)

    def _events(self, asked):
        query = asked.query
        events = self.listed(query.get("start_time"), query.get("end_time"))[::-1]
        page, last = self.page(events, "id", query.get("index_id"), query.get("page_size", 10))
        # PayPal's links name a host of its own, whichever was called. Nothing listens on this one.
        href = f"http://127.0.0.1:0{asked.path}?{urlencode(query | {'index_id': last})}"
        links = [{"href": href, "rel": "next", "method": "GET"}] if last else []
        return Answered({"count": len(page), "links": links} | ({"events": page} if page else {}))
