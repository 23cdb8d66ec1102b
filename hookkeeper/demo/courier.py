"""Carries the simulated Stripe's events to the real receiver, over HTTP."""

import json
import time
from typing import Any

import httpx

from hookkeeper.providers import Request
from hookkeeper.settings.source import build_provider


class Courier(httpx.Client):
    def __init__(self, url: str, secret: str) -> None:
        super().__init__(timeout=60, trust_env=False)
        self.url, self.secret = url, secret

    def deliver(
        self, event: dict[str, Any] | bytes, *, secret: str | None = None, age: float = 0
    ) -> None:
        """Sign the event as if `age` seconds ago, and send it."""
        body = event if isinstance(event, bytes) else json.dumps(event, indent=2).encode()
        headers = {"content-type": "application/json", "user-agent": "Stripe/1.0 (simulated)"}
        stripe = build_provider("stripe", [secret or self.secret], {}, "live")
        request = stripe.sign(Request("POST", self.url, headers, body), "", "", time.time() - age)
        reply = self.post(self.url, content=request.body, headers=request.headers)
        if reply.is_server_error:
            reply.raise_for_status()
