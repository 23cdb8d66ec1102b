import pytest

from hookkeeper import PermanentError
from hookkeeper.testing import Sandbox, stripe_event
from tests.support import access


class Shop:
    """A sandbox with three dead letters, and a handler that fails until it is mended."""

    def __init__(self, sandbox):
        self.sandbox, self.broken = sandbox, True
        self.customer = {
            "customer_email": "customer-12@example.com",
            "customer_name": "Customer Twelve",
        }
        self.viewer, self.operator, self.admin = (
            access.api(sandbox, role) for role in ("viewer", "operator", "admin")
        )
        for client in (self.viewer, self.operator, self.admin):
            client.base_url = client.base_url.join("/api/v1")
        sandbox.handler("stripe", "invoice.paid", name="fulfil")(self._fulfil)
        self.dead = [self.send(number) for number in range(3)]

    def send(self, number, **fields):
        invoice = {"id": f"in_{number}", "status": "paid", **self.customer}
        self.sandbox.send(
            "stripe", stripe_event("invoice.paid", invoice, id=f"evt_{number}", **fields)
        )
        self.sandbox.drain()
        return self.sandbox.event(f"evt_{number}").id

    def read(self, path, **query):
        return self.viewer.get(path, params=query).raise_for_status().json()

    def states(self):
        """Do what is due, and return each event's state, oldest first."""
        self.sandbox.drain(retries=True)
        return [event["state"] for event in reversed(self.read("/events")["items"])]

    def _fulfil(self, event, ctx):
        if self.broken:
            raise PermanentError(f"No plan for {event.object['customer_name']}.")
        ctx.ledger.post(event.object["id"], 4900, "eur")


@pytest.fixture
def shop(closing):
    """On SQLite. The API has no SQL of its own."""
    return Shop(closing(Sandbox()))


@pytest.fixture
def shop_on_each_database(sandbox):
    return Shop(sandbox)
