"""Stripe Connect: a platform and its connected accounts."""

import pytest

from hookkeeper import clock
from hookkeeper.demo.http_double import Answered
from hookkeeper.reconcile import accounts, resolving
from hookkeeper.testing import stripe_event
from tests.reconcile.conftest import DAY, HOUR, NOW, found

AN_HOUR_AGO = NOW - HOUR


@pytest.fixture
def charge(stripe):
    return lambda account=None, at=AN_HOUR_AGO: stripe.create("charge", at=at, account=account)


def missed(change):
    return {("events", "missed_event", change.event["id"], "open")}


def test_a_disconnected_account_makes_one_run_partial(make_books, stripe, charge):
    books = make_books(events=["*"], objects=["charge"])
    stays, leaves = stripe.add_account(), stripe.add_account()
    books.deliver(charge(stays), charge(leaves), charge(leaves))
    stripe.disconnect(leaves)

    report = books.run()
    assert found(report, "partial") == set()
    assert f"{leaves} is not connected" in report["not_checked"][0]

    for _ in range(2):
        report = books.run()
        assert found(report) == set()
        assert f"not compared: 2. The account {leaves}" in report["notes"][-1]


def test_an_account_that_sends_again_is_listed_again(make_books, stripe, charge):
    books, account = make_books(events=["*"]), stripe.add_account()
    books.deliver(charge(), charge(account))
    stripe.disconnect(account)
    assert [books.run()["status"] for _ in range(2)] == ["partial", "complete"]
    stripe.disconnected.clear()
    books.deliver(charge(account))
    lost = charge(account)

    assert found(books.run()) == missed(lost)


@pytest.mark.parametrize("named", [False, True])
def test_losing_the_only_account_or_a_named_one_never_reads_as_clean(
    make_books, stripe, charge, named
):
    account = stripe.add_account()
    books = make_books(source={"api": {"accounts": [account]}} if named else {}, events=["*"])
    books.deliver(charge(account))
    own = charge()
    if named:
        books.deliver(own)
    stripe.disconnect(account)

    for _ in range(2):
        assert found(books.run(), "partial") == set()


def test_a_quiet_platform_stays_listed_when_an_account_appears(make_books, stripe, charge):
    books = make_books(events=["*"])
    books.deliver(charge())
    for _ in range(2):
        books.sandbox.advance(4 * DAY)
        books.run()
    books.deliver(charge(stripe.add_account(), clock.now() - HOUR))
    lost = charge(at=clock.now() - HOUR)

    assert found(books.run()) == missed(lost)


def test_a_list_of_accounts_keeps_the_platform(make_books, stripe, charge):
    account = stripe.add_account()
    books = make_books(source={"api": {"accounts": [account]}}, events=["*"])
    books.deliver(charge(), charge(account))
    lost = charge()

    assert found(books.run()) == missed(lost)


def test_a_row_is_missing_only_if_no_account_has_it(make_books, stripe, shop, charge):
    books = make_books(events=["*"], tables=[shop.table])
    heard, unheard = stripe.add_account(), stripe.add_account()
    for change in (books.deliver(charge(heard)), charge(), charge(unheard)):
        shop.book(change.object)
    shop.book(change.object, id="ch_late")

    report = books.run()

    assert found(report) == {("table", "missing_at_provider", "ch_late", "open")}
    stripe.create("charge", id="ch_late", at=AN_HOUR_AGO, account=unheard)
    assert books.act(resolving.recheck, report["diffs"][0])["state"] != "open"


@pytest.mark.parametrize("why", ["disconnected", "not asked"])
def test_a_row_that_an_unasked_account_may_have_is_not_missing(
    make_books, stripe, shop, charge, monkeypatch, why
):
    books, account = make_books(events=["*"], tables=[shop.table]), stripe.add_account()
    shop.book(books.deliver(charge()).object)
    shop.book(charge(account).object)
    if why == "disconnected":
        books.deliver(charge(account))
        stripe.disconnect(account)
        books.run()
    else:
        monkeypatch.setattr(accounts, "MOST_UNLISTED", 0)

    report = books.run()

    assert found(report) == set()
    assert why in report["notes"][-1]


def test_two_accounts_objects_of_one_id_are_two_records(make_books, stripe):
    books, seen = make_books(), {}

    @books.sandbox.handler("pay", "capability.updated")
    def note(event, ctx):
        seen[event.payload["account"]] = ctx.is_stale, ctx.record.status, event.object["id"]

    for account, status, at in (("acct_B", "active", NOW - 1), ("acct_A", "inactive", NOW - 2)):
        capability = {"id": "transfers", "object": "capability", "status": status}
        event = stripe_event("capability.updated", capability, account=account, created=at)
        books.sandbox.send("pay", event)
    books.sandbox.drain()

    assert seen["acct_A"] == (False, "inactive", "transfers")
    assert books.sandbox.record("pay", "capability", "acct_B:transfers").status == "active"


def test_a_thin_event_fetches_into_its_own_accounts_record(make_books, stripe):
    books = make_books()
    stripe.route = lambda asked: Answered({"id": "gold", "name": asked.headers["stripe-account"]})
    books.sandbox.handler("pay", "v1.product.updated")(lambda event, ctx: ctx.fetch())
    for account in ("acct_A", "acct_B"):
        product = {"id": "gold", "type": "product", "url": "/v1/products/gold"}
        event = {"id": f"evt_{account}", "type": "v1.product.updated", "livemode": True}
        books.sandbox.send("pay", event | {"context": account, "related_object": product})
    books.sandbox.drain()

    for account in ("acct_A", "acct_B"):
        assert books.sandbox.record("pay", "product", f"{account}:gold")["name"] == account
