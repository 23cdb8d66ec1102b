"""Zoom. Its events have no id, and a retry repeats the body."""

from typing import Any

from hookkeeper.providers.contract import Reply, Request
from hookkeeper.providers.described import Described, json_reply
from hookkeeper.providers.layout import BODY_HASH, Layout, text_at
from hookkeeper.providers.scheme import Scheme


class Zoom(Described):
    title = "Zoom"
    busy_status = 503  # Zoom retries no 4xx.
    secret_headers = frozenset({"authorization"})
    scheme = Scheme(
        header="x-zm-signature",
        signed="v0:{timestamp}:{body}",
        prefix="v0=",
        timestamp_header="x-zm-request-timestamp",
    )
    layout = Layout(
        event_id=[BODY_HASH],
        type=["event"],
        created_at="event_ts",
        account="payload.account_id",
        object="payload.object",
        object_id="payload.object.id|payload.object.uuid",
    )

    def handshake(self, request: Request, payload: Any, secret: int) -> Reply | None:
        """Only for an authentic request, since the answer signs whatever text it is given."""
        if text_at("event", payload, {}) != "endpoint.url_validation":
            return None
        token = text_at("payload.plainToken", payload, {}) or ""
        proof = self.keys[secret].sign(token.encode())
        return json_reply({"plainToken": token, "encryptedToken": proof.hex()})
