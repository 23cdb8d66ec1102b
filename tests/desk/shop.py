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

    def send(self, id, type="invoice.paid", created=None, **fields):
        fields = (
            {"id": f"in_{id}", "amount": 4900, "currency": "eur"} | fields.pop("of", {}) | fields
        )
        event = stripe_event(type, fields, id=id, **({"created": created} if created else {}))
        assert self.sandbox.send("stripe", event).status_code == 200
        return self.sandbox.event(id).id

    def fail(self, count):
        pks = [self.send(f"evt_{number}") for number in range(count)]
        self.sandbox.drain()
        return pks

    def find(self, q="", **query):
        with self.app.app_context():
            events = EventFilter.parse({"q": q, **query}, self.sandbox.settings.timezone)
            return [row.event_id for rows in events.pages() for row in rows]
