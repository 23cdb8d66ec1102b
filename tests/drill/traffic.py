"""What Stripe would send about many invoices, with duplicates and out of order."""

import json
import time
from dataclasses import dataclass, field

# Two different events announce a payment, so only a business key can keep it to one effect.
LIVES = [
    ["created", "finalized", "paid", "payment_succeeded"],
    ["created", "finalized", "paid", "payment_succeeded"],
    ["created", "finalized", "marked_uncollectible", "paid"],
    ["created", "finalized", "voided"],
    ["created", "finalized"],
]
STATUSES = {
    "created": "draft",
    "finalized": "open",
    "marked_uncollectible": "uncollectible",
    "paid": "paid",
    "payment_succeeded": "paid",
    "voided": "void",
}
CRASH_POINTS = ["inside-once-in", "after-credit", "inside-once"]


@dataclass(frozen=True)
class Delivery:
    event_id: str
    body: bytes


@dataclass
class Traffic:
    deliveries: list[Delivery] = field(default_factory=list)
    newest: dict[str, dict] = field(default_factory=dict)  # Each invoice as it ends.

    @property
    def paid(self):
        return {id: invoice for id, invoice in self.newest.items() if invoice["status"] == "paid"}

    @property
    def crashing(self):
        return [id for id, invoice in self.newest.items() if invoice["metadata"]["crash"]]


def plan(count, crashes, random):
    """Return at least `count` deliveries. At each crash point, `crashes` payments kill a worker."""
    traffic = Traffic()
    crash_points = CRASH_POINTS * crashes
    planned = len(crash_points)
    spacing = count / (planned + 1)
    while len(traffic.deliveries) < count:
        life = random.choice(LIVES)
        is_due = len(traffic.deliveries) > spacing * (planned - len(crash_points))
        crash = crash_points.pop() if crash_points and is_due and "paid" in life else None
        for event in _events(f"in_{len(traffic.newest)}", life, crash, random):
            copies = random.choices([1, 2, 3], weights=[15, 4, 1])[0]
            traffic.deliveries += [Delivery(event["id"], json.dumps(event).encode())] * copies
        traffic.newest[event["data"]["object"]["id"]] = event["data"]["object"]

    # Most move a little, so that one invoice's events race. The others land anywhere.
    def place(index):
        return index + random.gauss(0, 10) if random.random() < 0.7 else random.uniform(0, count)

    order = sorted(range(len(traffic.deliveries)), key=place)
    traffic.deliveries = [traffic.deliveries[index] for index in order]
    return traffic


def _events(id, life, crash, random):
    created = at = int(time.time()) - 600
    total = random.randrange(100, 100_000)
    for change in life:
        at += random.choice([0, 0, 1, 5])  # In the same second, only the lifecycle gives the order.
        invoice = {
            "id": id,
            "object": "invoice",
            "created": created,
            "status": STATUSES[change],
            "total": total,
            "amount_paid": total if STATUSES[change] == "paid" else 0,
            "currency": "usd",
            "metadata": {"crash": crash},
        }
        yield {
            "id": f"evt_{id}_{change}",
            "object": "event",
            "type": f"invoice.{change}",
            "created": at,
            "livemode": True,
            "data": {"object": invoice},
        }
