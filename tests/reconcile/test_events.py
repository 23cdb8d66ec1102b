import pytest

from hookkeeper import clock
from hookkeeper.demo.stripe_double import StripeDouble
from hookkeeper.errors import PermanentError
from tests.reconcile.conftest import DAY, HOUR, NOW, found

AN_HOUR_AGO = NOW - HOUR


def missed(*changes, state="open"):
    return {("events", "missed_event", change.event["id"], state) for change in changes}


def test_missed_events_are_backfilled_oldest_first_and_once(make_books, stripe, database_url):
    books, handled = make_books(events=["charge.*"]), []
    books.sandbox.handler("pay", "*")(lambda e, ctx: handled.append((e.event_id, e.backfilled)))
    stripe.page_cap = 2
    books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    lost = [stripe.create("charge", at=AN_HOUR_AGO + n) for n in range(5)]

    assert found(books.run()) == missed(*lost)
    assert books.today() == "open"
    books.deliver(lost[0])  # The original comes after all.

    assert handled[1:] == [(change.event["id"], True) for change in lost]
    assert books.today() == "repaired"
    assert found(books.report()) == missed(*lost, state="repaired")
    assert found(books.run()) == set()


def test_a_missed_event_is_one_open_item_until_it_has_finished(make_books, stripe):
    books, broken = make_books(events=["*"]), [True]

    @books.sandbox.handler("pay", "*")
    def book(event, ctx):
        if broken:
            raise PermanentError("Not yet.")

    lost = stripe.create("charge", at=AN_HOUR_AGO, amount=4900, currency="eur")
    (first,) = books.run()["diffs"]
    books.sandbox.drain()
    books.sandbox.advance(DAY)

    report = books.run()

    (again,) = report["diffs"]
    assert (again["number"], again["state"]) == (first["number"], "open")
    assert again["first_seen"] < again["last_seen"]
    assert report["in_question"] == {"EUR": 4900}
    broken.clear()
    books.sandbox.act("replay", lost.event["id"])
    books.sandbox.drain()
    assert books.today() == "clean"


def test_events_still_on_their_way_or_only_ours_are_not_differences(make_books, stripe):
    books = make_books(events=["*"])
    stripe.create("charge", at=NOW - 60)
    with StripeDouble() as elsewhere:
        books.deliver(elsewhere.create("charge", at=AN_HOUR_AGO))

    assert found(books.run()) == set()
    assert books.today() == "clean"


def test_an_original_that_arrives_during_the_run_was_not_missed(make_books, stripe):
    books = make_books(events=["*"])
    stripe.page_cap = 1
    books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    late = stripe.create("charge", at=AN_HOUR_AGO + 1)
    stripe.before_answer = lambda asked: (
        "starting_after" in asked.query and books.deliver(late, drain=False)
    )

    assert found(books.run()) == set()


def test_history_starts_at_the_first_delivery(make_books, stripe):
    books = make_books(events=["*"], start_at=None)
    stripe.create("charge", at=AN_HOUR_AGO)
    assert "Nothing has been delivered" in books.run()["not_checked"][0]
    books.deliver(stripe.create("charge"))
    lost = stripe.create("charge", at=clock.now() + 10)
    books.sandbox.advance(HOUR)

    assert found(books.run()) == missed(lost)


def test_the_scope_is_what_the_endpoint_subscribes_to(make_books, stripe):
    books = make_books()
    stripe.add_endpoint("https://a.example/hooks/pay", ["invoice.created"])
    stripe.create("charge", at=AN_HOUR_AGO)
    lost = stripe.create("invoice", at=AN_HOUR_AGO)

    report = books.run()

    assert found(report) == missed(lost)
    assert report["scope"]["events"] == ["invoice.created"]


def test_a_type_added_to_the_endpoint_was_not_missed_before_then(make_books, stripe):
    books = make_books()
    endpoint = stripe.add_endpoint("https://a.example/hooks/pay", ["invoice.created"])
    stripe.create("charge", at=AN_HOUR_AGO)
    books.run()
    stripe.update(endpoint["id"], event=None, enabled_events=["*"])
    assert found(books.run()) == set()
    lost = stripe.create("charge", at=clock.now() + 10)
    books.sandbox.advance(HOUR)

    assert found(books.run()) == missed(lost)


def test_otherwise_the_scope_is_the_types_received_and_those_named_exactly(make_books, stripe):
    destination = {"url": stripe.url, "secret": "whsec_" + "a" * 32, "sources": ["pay"]}
    destination["events"] = ["invoice.created", "customer.*"]
    books = make_books(config={"destinations": {"shop": destination}})
    books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    lost = [stripe.create(type, at=AN_HOUR_AGO) for type in ("charge", "invoice", "customer")]

    assert found(books.run()) == missed(*lost[:2])


def test_an_empty_scope_is_partial(make_books):
    books = make_books()

    assert "No type of event is in scope" in books.run()["not_checked"][0]
    assert books.today() == "partial"


def test_a_disabled_endpoint_is_never_clean_and_is_still_backfilled(make_books, stripe):
    books = make_books()
    stripe.add_endpoint("https://a.example/hooks/pay", status="disabled")
    lost = stripe.create("charge", at=AN_HOUR_AGO)

    assert found(books.run(), "partial") == missed(lost)


def test_a_backfill_in_another_version_is_held_only_if_a_step_would_act(make_books, stripe):
    destination = {"url": stripe.url, "secret": "whsec_" + "a" * 32, "sources": ["pay"]}
    books = make_books(config={"destinations": {"shop": destination | {"events": ["invoice.*"]}}})
    stripe.add_endpoint("https://a.example/hooks/pay", api_version="2020-08-27")
    invoice, charge = (stripe.create(type, at=AN_HOUR_AGO) for type in ("invoice", "charge"))

    books.run()
    books.sandbox.drain()

    assert "2020-08-27" in books.sandbox.event(invoice.event["id"]).reason
    assert books.sandbox.event(invoice.event["id"]).state == "held"
    assert books.today() == "open"
    assert found(books.report()) == missed(invoice) | missed(charge, state="repaired")


def test_thin_events_and_connected_accounts_are_compared(make_books, stripe):
    books, account = make_books(events=["charge.*", "v1.charge.*"]), stripe.add_account()
    had = books.deliver(stripe.create("charge", at=AN_HOUR_AGO, account=account))
    stripe.thin_event("v1.charge.succeeded", had.id, at=AN_HOUR_AGO, twin=had.event["id"])
    thin = stripe.thin_event("v1.charge.captured", had.id, at=AN_HOUR_AGO)
    lost = stripe.create("charge", at=AN_HOUR_AGO, account=account)
    stripe.create("charge", at=AN_HOUR_AGO)  # The platform's own, which go to another endpoint.

    assert found(books.run()) == missed(lost) | {("events", "missed_event", thin["id"], "open")}


def test_what_the_provider_no_longer_lists_is_not_checked_and_said_so_once(make_books, stripe):
    books = make_books(events=["*"])
    books.run()
    books.sandbox.advance(40 * DAY)

    assert "no longer lists them" in books.run()["not_checked"][0]
    assert books.run()["status"] == "complete"


@pytest.mark.parametrize("objects", [[], ["charge"]])
def test_another_accounts_key_backfills_and_repairs_nothing(make_books, stripe, objects):
    books = make_books(events=["*"], objects=objects)
    with StripeDouble() as ours:
        books.deliver(*(ours.create("charge", at=AN_HOUR_AGO) for _ in range(25)))
    stripe.create("charge", at=AN_HOUR_AGO)

    report = books.run()

    assert (report["status"] == "complete", report["diffs"]) == (False, [])
    assert "another account" in " ".join(report["not_checked"])


def test_a_connected_account_that_has_gone_quiet_is_still_listed(make_books, stripe):
    books, account = make_books(events=["*"]), stripe.add_account()
    books.deliver(stripe.create("charge", at=AN_HOUR_AGO, account=account))
    for _ in range(2):
        books.sandbox.advance(5 * DAY)
        books.run()
    lost = stripe.create("charge", at=clock.now() - HOUR, account=account)

    assert found(books.run()) == missed(lost)
