"""A sandbox with a handler that fails until it is mended."""

from hookkeeper import PermanentError
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.testing import stripe_event


class Shop:
    def __init__(self, sandbox):
        self.sandbox, self.app, self.broken, self.fulfilled = sandbox, sandbox.app, True, []

        @sandbox.handler("stripe", "invoice.paid", "payment_intent.succeeded", name="fulfil")
        def fulfil(event, ctx):
            if self.broken:
                raise PermanentError(f"No plan for {event.object['id']}.")
            ctx.ledger.post(event.object["id"], 4900, "eur")
            self.fulfilled.append(event.event_id)

    def send(self, id, *type, **fields):
        deliver(self.sandbox, id, *type, **fields)
        return self.sandbox.event(id).id

    def fail(self, count):
        pks = [self.send(f"evt_{number}") for number in range(count)]
        self.sandbox.drain()
        return pks

    def find(self, q="", **query):
        with self.app.app_context():
            events = EventFilter.parse({"q": q, **query}, self.sandbox.settings.timezone)
            return [row.event_id for rows in events.pages() for row in rows]


HANDLERS = """
import time
from pathlib import Path

from hookkeeper import PermanentError, handler


@handler("stripe", "invoice.paid")
def fulfil(event, ctx):
    fault = event.object.get("fault")
    if fault and not Path(f"mended-{fault}").exists():
        raise PermanentError(f"The {fault} refused {event.object['id']}.")
    time.sleep(event.object.get("takes", 0))
    ctx.ledger.post(event.object["id"], event.object["amount"], event.object["currency"])
"""
"""For real processes. An invoice with a `fault` fails until that is mended."""


def deliver(site, id, type="invoice.paid", created=None, **fields):
    fields = {"id": f"in_{id}", "amount": 4900, "currency": "eur"} | fields.pop("of", {}) | fields
    event = stripe_event(type, fields, id=id, **({"created": created} if created else {}))
    assert site.send("stripe", event).status_code == 200


def mend(site, fault):
    (site.folder / f"mended-{fault}").touch()
