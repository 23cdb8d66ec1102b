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


@pytest.mark.parametrize("objects", [[], ["charge"]])
def test_a_wrong_key_is_noticed_though_it_reaches_no_connected_account(
    database_url, make_books, stripe, stranger, charge, objects
):
    books, account = make_books(stranger, events=["*"], objects=objects), stripe.add_account()
    books.deliver(*(charge(owner) for owner in [None] * 25 + [account] * 10))
    stranger.disconnect(account)

    report = books.run()

    assert report["diffs"] == []
    assert "another account" in " ".join(report["not_checked"])


def test_a_wrong_key_is_noticed_though_its_list_breaks_off(make_books, stranger, charge):
    books = make_books(stranger, events=["*"])
    books.deliver(*(charge() for _ in range(25)))
    stranger.create("charge", at=AN_HOUR_AGO)
    stranger.page_cap = 1
    stranger.fail(403, path="/v1/events", after=1)

    assert found(books.run(), "partial") == set()


def test_a_busy_account_that_left_does_not_make_the_key_look_wrong(make_books, stripe, charge):
    books, leaves = make_books(events=["*"], objects=["charge"]), stripe.add_account()
    books.deliver(charge(at=NOW - 3 * DAY), *(charge(leaves) for _ in range(25)))
    stripe.disconnect(leaves)

    assert [books.run()["status"] for _ in range(2)] == ["partial", "complete"]


def test_an_account_that_the_key_reaches_again_is_listed_again(make_books, stripe, charge):
    books, account = make_books(events=["*"]), stripe.add_account()
    books.deliver(charge(), charge(account))
    stripe.disconnect(account)
    books.run()
    notes = books.run()["notes"]
    stripe.disconnected.clear()
    lost = charge(account)

    assert found(books.run()) == missed(lost)
    assert "Disconnected accounts that are left out: 1." in notes


def test_a_disconnection_is_noticed_when_all_accounts_are_listed(make_books, stripe, shop, charge):
    books = make_books(source={"api": {"accounts": "all"}}, events=["none"], tables=[shop.table])
    stripe.add_account()
    shop.book(charge(leaves := stripe.add_account()).object)
    assert found(books.run()) == set()
    stripe.disconnect(leaves)

    assert found(books.run(), "partial") == set()
    assert found(books.run()) == set()


def test_a_short_range_lists_an_account_that_first_sent_before_it(make_books, stripe, charge):
    books, account = make_books(events=["*"]), stripe.add_account()
    books.deliver(charge())
    books.run()
    books.deliver(charge(account))
    books.sandbox.advance(5 * HOUR)
    lost = charge(account, clock.now() - HOUR)

    assert found(books.run(since=clock.now() - 2 * HOUR)) == missed(lost)


def test_another_platforms_key_backfills_nothing_from_its_own_accounts(
    make_books, stripe, stranger, charge
):
    books = make_books(stranger, source={"api": {"accounts": "all"}}, events=["*"])
    ours = stripe.add_account()
    books.deliver(*(charge(ours) for _ in range(25)))
    stranger.disconnect(ours)
    stranger.create("charge", at=AN_HOUR_AGO, account=stranger.add_account())

    report = books.run()

    assert report["diffs"] == []
    assert "another account" in " ".join(report["not_checked"])


def test_runs_stay_partial_while_an_account_that_the_key_lacks_still_sends(
    make_books, stripe, charge
):
    books, account = make_books(events=["*"]), stripe.add_account()
    books.deliver(charge())
    lost = charge(account)
    stripe.disconnect(account)
    for _ in range(3):
        books.deliver(charge(account, clock.now()))
        books.sandbox.advance(3 * DAY)
        assert books.run()["status"] == "partial"
    stripe.disconnected.clear()

    assert found(books.run()) == missed(lost)


def test_a_run_that_starts_over_is_still_partial_for_the_account_that_it_lost(
    make_books, stripe, charge
):
    books, leaves = make_books(events=["*"], objects=["charge"]), stripe.add_account()
    books.deliver(charge(leaves), charge())
    stripe.disconnect(leaves)
    stripe.fail(401, path="/v1/charges", after=2)
    stalled = books.run()
    stripe.recover()
    books.configure(reconcile=books.source.reconcile.model_copy(update={"settle_seconds": 901}))

    report = books.run()

    for each in (stalled, report):
        assert f"{leaves} is not connected" in " ".join(each["not_checked"])
    assert (report["id"], report["status"]) == (stalled["id"], "partial")
