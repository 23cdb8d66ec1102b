"""Delivers as a provider does: again and again, until it hears a 200."""

import json
import time
import uuid
from collections import Counter

from benchmarks import load
from benchmarks.events import signed_request
from tests.drill.traffic import Delivery

GIVE_UP_SECONDS = 120


class Sender:
    def __init__(self, port):
        self.port = port
        self.acknowledged = {}  # The sender's own log: bodies by event id.
        self.statuses = Counter()

    def deliver(self, deliveries, seconds):
        """Spread the first attempts over `seconds`, and return once all are acknowledged."""
        rate, deadline = len(deliveries) / seconds, time.monotonic() + GIVE_UP_SECONDS
        while deliveries := self._attempt(deliveries, rate):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{len(deliveries)} deliveries were never acknowledged.")
            time.sleep(0.05)

    def is_refused(self):
        """Whether a new event, outside the plan, is answered 503."""
        event = {"id": f"evt_probe_{uuid.uuid4().hex}", "type": "ping", "livemode": True}
        refusals = self.statuses[503]
        self._attempt([Delivery(event["id"], json.dumps(event).encode())], rate=None)
        return self.statuses[503] > refusals

    def _attempt(self, deliveries, rate):
        requests = [signed_request("/hooks/stripe", delivery.body) for delivery in deliveries]
        failed = []
        for reply in load.send(self.port, requests, rate=rate):
            delivery = deliveries[reply.index]
            self.statuses[reply.status] += 1
            if reply.status == 200:
                self.acknowledged[delivery.event_id] = delivery.body
            else:
                failed.append(delivery)
        return failed
