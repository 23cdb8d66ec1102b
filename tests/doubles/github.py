import time
from base64 import urlsafe_b64decode
from uuid import uuid4

from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256

from hookkeeper.demo.http_double import Answered
from tests.doubles.listing import ListingDouble, iso

HOOK = "repos/acme/shop/hooks/12"


class GitHubDouble(ListingDouble):
    app_key = None

    def add_delivery(self, event, payload, *, at=None, guid=None):
        delivery = {
            "id": 3804004623172239366 + len(self.stored),
            "guid": guid or str(uuid4()),
            "delivered_at": iso(at),
            "redelivery": guid is not None,
            "duration": 0.2,
            "status": "OK",
            "status_code": 200,
            "event": event,
            "action": (payload or {}).get("action"),
            "installation_id": None,
            "repository_id": 1,
            "request": {"headers": {"X-GitHub-Event": event}, "payload": payload},
            "response": {"headers": {}, "payload": ""},
        }
        return self.store(delivery, at)

    def throttled(self):
        headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 100)}
        return Answered({"message": "API rate limit exceeded."}, 403, headers)

    def route(self, asked):
        token = asked.headers.get("authorization", "").removeprefix("Bearer ")
        if self.app_key:
            signed, _, signature = token.encode().rpartition(b".")
            self.app_key.verify(urlsafe_b64decode(signature + b"=="), signed, PKCS1v15(), SHA256())
        elif token != self.api_key:
            return self.error(401)
        hook, _, id = asked.path.partition("/deliveries")
        if hook != ("/app/hook" if self.app_key else f"/{HOOK}"):
            return self.error(404)
        if id:
            return self.one("id", int(id[1:]))
        kept = self.listed(time.time() - 3 * 86_400)[::-1]
        size = int(asked.query.get("per_page", 30))
        page, cursor = self.page(kept, "id", asked.query.get("cursor"), size)
        link = f'<{self.url}{asked.path}?per_page={size}&cursor={cursor}>; rel="next"'
        short = [{k: v for k, v in it.items() if k not in ("request", "response")} for it in page]
        return Answered(short, headers={"Link": link} if cursor else {})
