import pytest

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.providers.apis.stripe_objects import RESOURCES
from hookkeeper.reconcile import decisions, resolving
from hookkeeper.store import erasures
from hookkeeper.store.database import db, transaction
from tests.reconcile.conftest import DAY, HOUR, NOW, found

AN_HOUR_AGO, LAST_YEAR = NOW - HOUR, NOW - 365 * DAY


@pytest.fixture
def books(make_books):
    return make_books(events=["*"], objects=list(RESOURCES))


def test_objects_of_every_type_that_match_are_clean(books, stripe):
    books.deliver(*(stripe.create(type, at=AN_HOUR_AGO) for type in RESOURCES))
    stripe.create("charge", at=LAST_YEAR)  # From before the source existed.
    stripe.create("checkout.session", at=AN_HOUR_AGO, status="open", event=None)  # It has none.

    report = books.run()

    assert found(report) == set()
    totals = [total for total in report["totals"] if total["against"] == "records"]
    assert {(t["type"], t["provider_count"], t["local_count"]) for t in totals} == {
        (type, 1, 1) for type in RESOURCES
    }


def test_drift_is_repaired_and_the_diff_keeps_both_values(database_url, books, stripe):
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO, amount=5000, currency="jpy"))
    stripe.update(charge.id, event=None, amount_refunded=1200, receipt_url="https://a.example/2")

    report = books.run()

    assert found(report) == {("records", "fields_differ", charge.id, "repaired")}
    (diff,) = report["diffs"]
    assert (diff["changed"], diff["amount"], diff["currency"]) == (["amount_refunded"], 1200, "JPY")
    assert (diff["provider"]["amount_refunded"], diff["local"]["amount_refunded"]) == (1200, 0)
    assert books.sandbox.record("pay", "charge", charge.id)["amount_refunded"] == 1200
    assert found(books.run()) == set()


def test_old_objects_that_changed_or_went_without_an_event_are_found(database_url, books, stripe):
    old = [stripe.create(t, at=LAST_YEAR) for t in ("subscription", "customer", "invoice")]
    hidden = stripe.create("customer", at=AN_HOUR_AGO)
    books.deliver(hidden, *old)
    stripe.hide(hidden.id)
    for change in old:
        stripe.delete(change.id, event=None)

    assert found(books.run()) == {
        ("records", "fields_differ", old[0].id, "open"),
        ("records", "missing_at_provider", old[1].id, "open"),
        ("records", "missing_at_provider", old[2].id, "open"),
    }
    assert books.sandbox.record("pay", "subscription", old[0].id).status == "canceled"
    gone = books.sandbox.record("pay", "customer", old[1].id)
    assert (gone.deleted, gone["email"]) == (True, old[1].object["email"])


def test_many_old_records_are_listed_not_fetched_one_by_one(make_books, stripe):
    books = make_books(events=["*"], objects=["charge"])
    old = [stripe.create("charge", at=LAST_YEAR + n) for n in range(60)]
    books.deliver(*old)
    stripe.update(old[3].id, event=None, amount=1)

    assert found(books.run()) == {("records", "fields_differ", old[3].id, "repaired")}
    assert len(books.asked("/v1/charges")) < 10


def test_a_new_object_that_no_event_brought_waits_for_a_person(books, stripe):
    handled = []
    books.sandbox.handler("pay", "*")(lambda event, ctx: handled.append(event))
    charge = stripe.create("charge", at=AN_HOUR_AGO, event=None)

    (diff,) = books.run()["diffs"]
    books.sandbox.drain()

    assert (diff["kind"], diff["state"], diff["amount"]) == ("missing_locally", "open", 2000)
    assert "no handler ran" in diff["explanation"]
    assert books.sandbox.record("pay", "charge", charge.id).status == "succeeded"
    assert not handled
    assert [again["number"] for again in books.run()["diffs"]] == [diff["number"]]
    assert books.today() == "open"
    assert books.act(decisions.accept, diff, "Booked by hand.")["state"] == "accepted"
    assert books.today() == "repaired"
    assert found(books.run()) == set()


def test_such_a_diff_closes_when_its_own_event_comes_after_all(database_url, books, stripe):
    invoice = books.deliver(stripe.create("invoice", at=AN_HOUR_AGO, status="open"))
    stripe.update(invoice.id, event=None, status="paid")
    (diff,) = books.run()["diffs"]

    books.deliver(stripe.update(invoice.id, event="invoice.sent"))
    assert books.act(resolving.recheck, diff)["state"] == "open"
    books.deliver(stripe.update(invoice.id, event="invoice.paid"))
    assert books.act(resolving.recheck, diff)["state"] == "repaired"


def test_a_missed_event_is_not_reported_again_as_a_record(books, stripe):
    lost = stripe.create("charge", at=AN_HOUR_AGO)

    assert found(books.run()) == {("events", "missed_event", lost.event["id"], "open")}


def test_an_object_whose_event_is_on_its_way_is_left_to_the_next_run(books, stripe):
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    stripe.update(charge.id, event="charge.refunded", amount_refunded=2000)

    report = books.run()

    assert found(report) == set()
    assert "still changing: 1" in report["notes"][0]


def test_a_stale_list_overwrites_nothing(books, stripe):
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    stripe.update(charge.id, event=None, amount=1)
    stripe.before_answer = lambda asked: (
        asked.path == "/v1/charges" and stripe.update(charge.id, event=None, amount=2000)
    )

    assert found(books.run()) == set()
    assert books.sandbox.record("pay", "charge", charge.id)["amount"] == 2000


def test_states_that_the_endpoint_does_not_subscribe_to_are_not_missing(make_books, stripe):
    books = make_books(objects=["invoice"])
    stripe.add_endpoint("https://a.example/hooks/pay", ["invoice.paid"])
    stripe.create("invoice", at=AN_HOUR_AGO)
    paid = stripe.create("invoice", at=AN_HOUR_AGO, status="paid", event=None)

    assert found(books.run()) == {("records", "missing_locally", paid.id, "open")}


def test_a_record_that_claims_to_be_newer_is_left_alone_and_stays_open(books, stripe):
    charge = stripe.create("charge", at=AN_HOUR_AGO)
    charge.event["created"] = int(clock.now() + DAY)
    books.deliver(charge)
    stripe.update(charge.id, event=None, amount=1)

    (diff,) = books.run()["diffs"]

    assert (diff["state"], diff["repaired"]) == ("open", False)
    stripe.update(charge.id, event=None, amount=2000)
    assert found(books.run()) == set()
    assert books.today() == "repaired"


def test_personal_values_in_a_diff_are_masked(books, stripe):
    customer = books.deliver(stripe.create("customer", at=AN_HOUR_AGO))
    stripe.update(customer.id, event=None, email="customer-12@example.com")

    (diff,) = books.run()["diffs"]

    assert diff["changed"] == ["email"]
    assert "example.com" not in str(diff)


def test_an_unknown_type_of_object_stops_start_up_with_the_choices(make_books):
    with pytest.raises(UserError, match=r"'charges'\. The choices are: charge, "):
        make_books(objects=["charges"])


def test_an_erased_person_is_not_brought_back(books, stripe):
    email = "customer-12@example.com"
    with books.sandbox.app.app_context(), transaction():
        erasures.remember([email])
    silent = stripe.create("customer", at=AN_HOUR_AGO, email=email, event=None)
    lost = stripe.create("invoice", at=AN_HOUR_AGO, customer_email=email)

    for _ in range(2):
        report = books.run()
        books.sandbox.drain()

    assert found(report) == {
        ("events", "missed_event", lost.event["id"], "open"),
        *(("records", "missing_locally", change.id, "open") for change in (silent, lost)),
    }
    with books.sandbox.app.app_context():
        tables = db.metadata.sorted_tables
        assert email not in str([db.session.execute(t.select()).all() for t in tables])


def test_a_missed_payment_that_an_erased_person_made_later_is_handled(books, stripe):
    email = "customer-12@example.com"
    books.sandbox.handler("pay", "charge.succeeded")(lambda event, ctx: None)
    books.sandbox.advance(-2 * HOUR)
    books.erase(email)
    books.sandbox.advance(2 * HOUR)
    later = stripe.create("charge", at=AN_HOUR_AGO, receipt_email=email)

    books.run()
    books.sandbox.drain()

    assert books.sandbox.event(later.event["id"]).state == "done"


def test_a_thin_event_from_before_an_erasure_fetches_nothing_back(make_books, stripe):
    books, email = make_books(events=["v1.charge.captured"]), "customer-12@example.com"
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO - HOUR, receipt_email=email))
    stripe.thin_event("v1.charge.captured", charge.id, at=AN_HOUR_AGO)
    books.erase(email)

    books.run()
    books.sandbox.drain()

    assert books.asked(f"/v1/charges/{charge.id}")
    assert books.sandbox.record("pay", "charge", charge.id).data is None


@pytest.mark.parametrize("by", ["fetch", "repair"])
def test_business_after_an_erasure_keeps_its_record(make_books, stripe, by):
    books = make_books(events=["v1.charge.captured"], objects=["charge"] * (by == "repair"))
    books.sandbox.advance(-HOUR / 2)
    books.erase(email := "customer-12@example.com")
    books.sandbox.advance(HOUR / 2)
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO - HOUR, receipt_email=email))
    stripe.update(charge.id, event=None, amount_refunded=1)
    if by == "fetch":
        stripe.thin_event("v1.charge.captured", charge.id, at=AN_HOUR_AGO)

    books.run()
    books.sandbox.drain()

    record = books.sandbox.record("pay", "charge", charge.id)
    assert (record["receipt_email"], record["amount_refunded"]) == (email, 1)


def test_a_recheck_still_compares_the_status_of_an_erased_record(books, stripe):
    email = "customer-12@example.com"
    charge = stripe.create("charge", at=AN_HOUR_AGO, status="pending", receipt_email=email)
    charge.event["created"] = int(clock.now() + DAY)
    books.deliver(charge)
    stripe.update(charge.id, event=None, status="failed")
    (diff,) = books.run()["diffs"]
    books.erase(email)

    assert books.act(resolving.recheck, diff)["state"] == "open"


def test_an_erasure_does_not_let_another_event_close_a_difference(books, stripe):
    email = "customer-12@example.com"
    late = stripe.create("invoice", at=NOW - 3 * DAY, customer_email=email)
    books.deliver(stripe.update(late.id, at=AN_HOUR_AGO, event="invoice.finalized", status="open"))
    stripe.update(late.id, event=None, status="paid")
    (diff,) = books.run()["diffs"]
    books.erase(email)
    books.deliver(late)

    assert books.act(resolving.recheck, diff)["state"] == "open"


@pytest.mark.parametrize("by", ["its event", "a person"])
def test_a_later_difference_does_not_settle_an_earlier_one(database_url, books, stripe, by):
    invoice = stripe.create("invoice", at=AN_HOUR_AGO, status="open", event=None)
    books.run()
    books.sandbox.advance(2)
    stripe.update(invoice.id, event=None, status="paid")
    (later,) = books.run()["diffs"]

    if by == "a person":
        books.act(decisions.accept, later, "Marked as paid by hand.")
    else:
        books.deliver(stripe.update(invoice.id, event="invoice.paid"))
        assert books.act(resolving.recheck, later)["state"] == "repaired"

    assert found(books.run()) == {("records", "missing_locally", invoice.id, "open")}


def test_one_run_closes_a_chain_of_repairs_whose_events_have_all_come(books, stripe):
    invoice = books.deliver(stripe.create("invoice", at=AN_HOUR_AGO, status="draft"))
    changes = []
    for status, event in (("open", "invoice.finalized"), ("paid", "invoice.paid")):
        books.sandbox.advance(2)
        changes.append(stripe.update(invoice.id, event=event, status=status))
        stripe.hide(changes[-1].event["id"])
        assert len(books.run()["diffs"]) == 1
    books.deliver(*changes)

    books.run()

    assert books.today() == "repaired"
