"""Every planted difference is found, and nothing else, while deliveries keep arriving."""

import random

import pytest

from tests.reconcile.conftest import DAY, HOUR, NOW, found

HISTORY = 400


class World:
    def __init__(self, books, stripe, shop, seed):
        self.books, self.stripe, self.shop = books, stripe, shop
        self.random, self.planted, self.in_flight = random.Random(seed), set(), []

    def sell(self, at, *, booked=True, **options):
        amount, currency = self.random.randint(100, 9999), self.random.choice(["usd", "jpy", "kwd"])
        change = self.stripe.create("charge", at=at, amount=amount, currency=currency, **options)
        if booked:
            self.shop.book(change.object)
        return change

    def earlier(self):
        # Few distinct seconds, so that ties fall across the edges of pages.
        return NOW - HOUR - 600 * self.random.randrange(200)

    def write_history(self):
        self.untouched = [self.sell(self.earlier()) for _ in range(HISTORY)]
        self.ancient = [self.sell(NOW - self.random.randrange(40, 400) * DAY) for _ in range(60)]
        deliveries = self.untouched + self.ancient + self.random.sample(self.untouched, 20)
        self.books.deliver(*self.random.sample(deliveries, len(deliveries)))
        self.random.shuffle(self.untouched)

    def plant(self):
        stripe, shop, plant = self.stripe, self.shop, self.planted.add
        match self.random.randrange(10):
            case 0:
                plant(("events", "missed_event", self.sell(self.earlier()).event["id"]))
            case 1:
                id = self.untouched.pop().id
                lost = stripe.update(id, at=NOW - HOUR + 1, amount_refunded=7)
                plant(("events", "missed_event", lost.event["id"]))
            case 2:
                plant(("records", "missing_locally", self.sell(self.earlier(), event=None).id))
            case 3 | 4:
                id = self.random.choice([self.untouched, self.ancient]).pop().id
                stripe.update(id, event=None, amount_refunded=1)
                plant(("records", "fields_differ", id))
            case 5:
                id = stripe.delete(self.untouched.pop().id, event=None).id
                plant(("records", "missing_at_provider", id))
                plant(("table", "missing_at_provider", id))
            case 6:
                shop.forget(id := self.untouched.pop().id)
                plant(("table", "missing_locally", id))
            case 7:
                shop.forget((charge := self.untouched.pop()).id)
                shop.book(charge.object, status="pending")
                plant(("table", "fields_differ", charge.id))
            case 8:  # Late, but within the time to settle.
                self.in_flight.append(self.sell(NOW - 60, booked=False))
                self.in_flight.append(stripe.update(self.untouched.pop().id, at=NOW - 60, amount=5))
            case 9:
                stripe.hide(self.untouched.pop().id)

    def carry_on(self, asked):
        """The shop keeps selling between any two requests of the run, and books late."""
        if self.random.random() < 0.5 or len(self.untouched) < 100:
            return
        self.in_flight.append(self.sell(None, booked=False))
        self.in_flight.append(self.stripe.update(self.untouched.pop().id, amount=3))
        arriving = self.in_flight.pop(self.random.randrange(len(self.in_flight)))
        self.books.deliver(arriving, drain=self.random.random() < 0.3)


@pytest.mark.parametrize("seed", [1, 2])
def test_exactly_the_planted_differences_are_found(database_url, make_books, stripe, shop, seed):
    books = make_books(events=["charge.*"], objects=["charge"], tables=[shop.table])
    world = World(books, stripe, shop, f"{seed}{database_url[0]}")
    stripe.page_cap = 37
    world.write_history()
    assert found(books.run()) == set()
    for _ in range(60):
        world.plant()
    stripe.before_answer = world.carry_on
    stripe.throttle(3, after=world.random.randrange(30))
    stripe.fail(401, after=world.random.randrange(5, 60))

    assert books.run()["status"] != "complete"
    report = books.run()

    assert {diff[:3] for diff in found(report)} == world.planted
    assert len({diff[:2] for diff in world.planted}) == 7
