"""What happens at the simulated shop. Each scene gives some page something true to show."""

import itertools
import json
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

from hookkeeper.demo.courier import Courier
from hookkeeper.demo.installation import Api, Installation
from hookkeeper.demo.servers import ServerError
from hookkeeper.demo.shop import Shop
from hookkeeper.demo.stripe_double import Change, StripeDouble

PRICES = [(1900, "usd"), (4900, "usd"), (12900, "usd"), (2400, "eur"), (8900, "eur"), (5800, "jpy")]
PATIENCE_SECONDS = 60
SOURCE = "simulated-stripe"
SETTLE_SECONDS = 3  # As in hookkeeper.toml.


class Story:
    def __init__(
        self,
        stripe: StripeDouble,
        shop: Shop,
        courier: Courier,
        api: Api,
        installation: Installation,
    ) -> None:
        self.stripe, self.shop, self.api = stripe, shop, api
        self.deliver = courier.deliver
        self.hookkeeper = installation.run
        self._orders = itertools.count(1001)

    def opening(self) -> Iterator[str]:
        """Play each scene, and say what happened in it."""
        sales = [self.sell() for _ in range(24)]
        plans = [self.subscribe() for _ in range(4)]
        self.wait_until_idle()
        self.refund(sales[0])
        yield "Customers bought things and subscribed, and one was refunded."

        for sale in sales[-3:]:
            self.deliver(sale.event)
        yield "Three events were delivered twice. Each was still booked once."

        self.invoice(plans[0].object["customer"], order=reversed)
        yield "An invoice's events came in reverse. Its record still says paid."

        self.intrude(sales[1])
        yield "Forged and stale requests were rejected, and a test-mode event is held."

        self.invoice(customer=None)
        self.deliver(b'{"id": "evt_cut_short", "type": "charge.succ')
        self.suffer_a_mail_outage()
        yield "Receipts failed while the mail service was down. It is up again: replay them."

        self.drift(sales[2], plans[1])
        yield "Two deliveries never arrived, and some things changed with no event at all."

        settled_at = time.monotonic() + SETTLE_SECONDS + 1
        self.hookkeeper("replay", "--type", "invoice.*", "--yes", exit_codes=(0, 1))
        yield "Every invoice event was replayed, and nothing happened twice."

        time.sleep(max(0, settled_at - time.monotonic()))
        report = json.loads(self.hookkeeper("reconcile", SOURCE, "--json", exit_codes=(0, 1)))
        yield f"Reconciliation found {len(report['diffs'])} differences and repaired the safe ones."

    def carry_on(self) -> None:
        """Play a moment of an ordinary day."""
        match random.randrange(20):
            case 0:
                self._charge()  # Never delivered, for the next reconciliation to find.
            case 1 | 2:
                self.deliver(self.sell().event)
            case 3 | 4:
                self.subscribe()
            case 5:
                self.shop.fail(503, times=2, path="/mail")
                self.sell()
            case _:
                self.sell()

    def sell(self) -> Change:
        sale = self._charge()
        self.deliver(sale.event)
        return sale

    def refund(self, sale: Change) -> None:
        refunded = {"refunded": True, "amount_refunded": sale.object["amount"]}
        self.deliver(self.stripe.update(sale.id, event="charge.refunded", **refunded).event)

    def subscribe(self) -> Change:
        customer = self.stripe.create("customer", email=_email())
        plan = self.stripe.create("subscription", customer=customer.id)
        self.deliver(customer.event)
        self.deliver(plan.event)
        self.invoice(customer.id)
        return plan

    def invoice(self, customer: str | None, order: Callable[[list[Change]], Any] = iter) -> None:
        draft = self.stripe.create("invoice", customer=customer, total=2900)
        paid: dict[str, Any] = {"status": "paid", "amount_paid": 2900, "amount_remaining": 0}
        changes = [
            draft,
            self.stripe.update(draft.id, event="invoice.finalized", status="open"),
            self.stripe.update(draft.id, event="invoice.paid", **paid),
            self.stripe.update(draft.id, event="invoice.payment_succeeded"),
        ]
        for change in order(changes):
            self.deliver(change.event)

    def intrude(self, sale: Change) -> None:
        for number in range(3):
            self.deliver(sale.event | {"id": f"evt_forged_{number}"}, secret="whsec_guessed")
        self.deliver(sale.event, age=3600)
        with StripeDouble(livemode=False) as test_account:
            self.deliver(test_account.create("customer", email=_email()).event)

    def suffer_a_mail_outage(self) -> None:
        self.wait_until_idle()
        self.shop.mail_is_down = True
        for _ in range(5):
            self.sell()
        self.wait_until_idle()
        self.shop.mail_is_down = False

    def drift(self, sale: Change, plan: Change) -> None:
        """Plant every kind of difference that a reconciliation can find."""
        for _ in range(2):
            self._charge()
        self._charge(event=None)
        self.stripe.update(sale.id, event=None, amount_refunded=sale.object["amount"] // 2)
        self.stripe.delete(plan.id, event=None)
        self.shop.enter_by_hand(
            charge_id="ch_typed_in", created=int(time.time()), amount=7500, currency="usd"
        )

    def wait_until_idle(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            counts = self.api.read("/stats")["events"]
            if not any(counts[state] for state in ("pending", "processing", "retrying")):
                return
            time.sleep(0.1)
        raise ServerError(f"The workers did not finish within {PATIENCE_SECONDS} seconds.")

    def _charge(self, **options: Any) -> Change:
        amount, currency = random.choice(PRICES)
        order = f"order-{next(self._orders)}"
        return self.stripe.create(
            "charge",
            amount=amount,
            currency=currency,
            description=f"Simulated {order}",
            billing_details={"email": _email()},
            metadata={"order_id": order},
            **options,
        )


def _email() -> str:
    return f"customer-{random.randint(1, 40)}@example.com"
