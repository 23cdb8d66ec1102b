"""A run goes on from its checkpoint only while what it has noted still holds."""

import pytest

from hookkeeper import clock
from tests.reconcile.conftest import HOUR, NOW, found

AN_HOUR_AGO, FOREVER = NOW - HOUR, float("inf")
EMAIL = "customer-12@example.com"


def charges(stripe, count):
    return [stripe.create("charge", at=AN_HOUR_AGO) for _ in range(count)]


def test_what_a_wrong_key_listed_is_dropped_once_the_key_is_right(
    database_url, make_books, stripe, stranger
):
    books = make_books(stranger, events=["*"])
    lost, *others = charges(stripe, 26)
    books.deliver(*others)
    assert "another account" in books.run()["not_checked"][0]
    books.use_key_of(stripe)
    books.deliver(stripe.create("charge"))
    books.sandbox.advance(HOUR)

    assert found(books.run()) == {("events", "missed_event", lost.event["id"], "open")}


@pytest.mark.parametrize("objects", [[], ["charge"]])
def test_a_refused_key_that_is_replaced_by_a_wrong_one_changes_nothing(
    make_books, stripe, stranger, objects
):
    books = make_books(events=["*"], objects=objects)
    books.deliver(*charges(stripe, 25))
    stripe.page_cap = 10
    stripe.fail(401, path="/v1/events", after=1)
    books.run()
    books.use_key_of(stranger)

    report = books.run()

    assert report["diffs"] == []
    assert "another account" in report["not_checked"][0]


def test_a_slower_pace_keeps_the_checkpoint(make_books, stripe):
    books = make_books(events=["*"])
    books.deliver(*charges(stripe, 2))
    stripe.page_cap = 1
    stripe.throttle(FOREVER, "/v1/events", after=1)
    books.run()
    stripe.recover()
    stripe.requests.clear()
    books.configure(api=books.source.api.model_copy(update={"requests_per_second": 100}))

    assert found(books.run()) == set()
    assert "starting_after" in books.asked("/v1/events")[0].query


def test_an_erasure_while_a_run_is_stalled_hides_nobody_else(make_books, stripe, shop):
    query = "select id, created, 'cus_Ann12' as customer from payments"
    books = make_books(events=["none"], tables=[shop.table | {"query": query}])
    shop.book(stripe.create("charge", at=AN_HOUR_AGO, customer="cus_Ann12").object)
    unbooked = stripe.create("charge", at=AN_HOUR_AGO, customer="cus_Bob34")
    stripe.create("charge", at=AN_HOUR_AGO, customer="cus_Ann12")
    stripe.page_cap = 2
    stripe.fail(401, path="/v1/charges", after=1)
    books.run()
    books.erase("cus_Ann12")

    assert ("table", "missing_locally", unbooked.id, "open") in found(books.run())


def test_an_erasure_during_a_run_hides_no_missed_event(make_books, stripe):
    books = make_books(events=["*"])
    books.deliver(*charges(stripe, 1))
    lost = stripe.create("charge", at=AN_HOUR_AGO, receipt_email=EMAIL)
    stripe.page_cap = 1

    def erase_once(asked):
        if "starting_after" in asked.query:
            stripe.before_answer = lambda asked: None
            books.erase(EMAIL)

    stripe.before_answer = erase_once

    assert found(books.run()) == {("events", "missed_event", lost.event["id"], "open")}


def test_a_resumed_run_looks_for_the_records_that_have_settled_since(make_books, stripe):
    books = make_books(events=["charge.*"], objects=["invoice", "charge"])
    drifted = books.deliver(*charges(stripe, 1))
    stripe.hide(drifted.id)
    gone = books.deliver(stripe.create("invoice", at=clock.now()))
    stripe.delete(gone.id, event=None)
    stripe.fail(401, path=f"/v1/charges/{drifted.id}", after=1)
    assert books.run()["status"] == "partial"
    books.sandbox.advance(HOUR)

    assert found(books.run()) == {("records", "missing_at_provider", gone.id, "open")}
