import json
from urllib.parse import urlencode

from hookkeeper.demo.http_double import Answered
from tests.doubles.listing import ListingDouble, iso


class PaddleDouble(ListingDouble):
    def add_event(self, *, at=None):
        number = len(self.stored)
        customer = {"id": f"ctm_{number:026}", "name": None, "status": "active", "locale": "en"}
        customer |= {"email": f"customer-{number}@example.com", "marketing_consent": False}
        customer |= {"created_at": iso(at), "updated_at": iso(at)}
        event = {"event_id": f"evt_{number:026}", "event_type": "customer.created"}
        return self.store(event | {"occurred_at": iso(at), "data": customer}, at)

    def throttled(self):
        return Answered({"error": {"code": "too_many_requests"}}, 429, {"Retry-After": "60"})

    def route(self, asked):
        if not self.has_bearer(asked):
            return self.error(403)
        query = asked.query
        events = self.listed(query.get("from"), query.get("to"))
        page, more = self.page(events, "event_id", query.get("after"), query.get("per_page", 50))
        after = {"after": page[-1]["event_id"]} if page else {}
        pagination = {
            "per_page": self.page_cap,
            "next": f"{self.url}/events?{urlencode(query | after)}",  # Never null.
            "has_more": more is not None,
            "estimated_total": len(events),
        }
        return Answered({"data": page, "meta": {"request_id": "1", "pagination": pagination}})


class SquareDouble(ListingDouble):
    def add_event(self, *, at=None):
        id = f"payment-{len(self.stored)}"
        payment = {"id": id, "status": "COMPLETED", "updated_at": iso(at)}
        payment |= {"amount_money": {"amount": 1000, "currency": "USD"}}
        event = {"merchant_id": "M1", "type": "payment.created", "event_id": f"event-{id}"}
        data = {"type": "payment", "id": id, "object": {"payment": payment}}
        return self.store(event | {"created_at": iso(at), "data": data}, at)

    def error(self, status):
        code = {401: "UNAUTHORIZED", 429: "RATE_LIMITED"}.get(status, "INTERNAL_SERVER_ERROR")
        return Answered({"errors": [{"category": "API_ERROR", "code": code}]}, status)

    def route(self, asked):
        if not (self.has_bearer(asked) and "square-version" in asked.headers):
            return self.error(401)
        body = json.loads(asked.body)
        span = body["query"]["filter"]["created_at"]
        events = self.listed(span.get("start_at"), span.get("end_at"))
        page, cursor = self.page(events, "event_id", body.get("cursor"), body.get("limit", 100))
        return Answered({k: v for k, v in {"events": page, "cursor": cursor}.items() if v})


class AnyStyleDouble(ListingDouble):
    """Lists `/things` with the marks of every paging style at once, and takes any of them."""

    page_cap = 3

    def add_thing(self, *, at=None, **fields):
        thing = {"id": len(self.stored) + 1, "created": iso(at), "status": "open"}
        return self.store(thing | fields, at)

    def route(self, asked):
        if asked.path != "/things":
            return self.one("id", int(asked.path.rpartition("/")[2]))
        query = json.loads(asked.body) if asked.body else asked.query
        things, size = self.listed(), self.page_cap
        skipped = int(query.get("offset", 0)) + (int(query.get("page", 1)) - 1) * size
        skipped += int(query.get("page0", 0)) * size
        page, after = self.page(things[skipped:], "id", query.get("after"), size)
        link = after and f"/things?after={after}"
        meta = {"after": after, "url": link, "more": bool(after), "total": len(things)}
        meta |= {"pages": -(-len(things) // size)}
        headers = {"Link": f'<{link}>; rel="next"', "X-Next": after} if after else {}
        return Answered({"things": page, "meta": meta}, headers=headers)
