"""Providers whose lists are behind, or disagree with their answers by id."""

import pytest

from hookkeeper import clock
from hookkeeper.reconcile import motion, nightly, task
from tests.doubles.github import HOOK, GitHubDouble
from tests.reconcile.conftest import DAY, HOUR, NOW, found

AN_HOUR_AGO = NOW - HOUR


@pytest.fixture
def books(make_books, shop):
    return make_books(events=["charge.*"], objects=["charge"], tables=[shop.table])


def test_what_the_lists_do_not_show_yet_is_not_missing_at_the_provider(books, stripe, shop):
    shop.book(books.deliver(stripe.create("charge", at=AN_HOUR_AGO)).object)
    stripe.lag = DAY

    assert found(books.run()) == set()


def test_an_event_that_is_listed_late_is_backfilled_by_the_next_run(make_books, stripe):
    books = make_books(events=["*"])
    lost = stripe.create("charge", at=AN_HOUR_AGO)
    stripe.lag = DAY
    assert found(books.run()) == set()

    stripe.lag = 0

    assert found(books.run()) == {("events", "missed_event", lost.event["id"], "open")}


def test_a_delivery_that_github_lists_late_is_backfilled_by_the_next_run(make_books, closing):
    github = closing(GitHubDouble())
    books = make_books(github, {"provider": "github", "api": {"hook": HOOK}})
    lost = github.add_delivery("issues", {"action": "opened", "issue": {"id": 1}}, at=AN_HOUR_AGO)
    github.lag = DAY
    assert found(books.run()) == set()

    github.lag = 0

    assert found(books.run()) == {("events", "missed_event", lost["guid"], "open")}


def test_a_change_is_given_time_for_its_event_to_be_listed(books, stripe, shop, monkeypatch):
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    shop.book(charge.object)
    stripe.update(charge.id, status="failed")
    stripe.lag = 600
    monkeypatch.setattr(motion, "LIST_LAG", stripe.lag)
    monkeypatch.setattr(task, "pause", lambda _, seconds: seconds and setattr(stripe, "lag", 0))

    report = books.run()

    assert found(report) == set()
    assert "still changing" in report["notes"][0]


def test_a_change_that_only_its_webhook_has_told_of_is_left_to_settle(books, stripe, shop):
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    shop.book(charge.object)
    change = stripe.update(charge.id, status="failed")
    stripe.hide(change.event["id"])
    books.deliver(change)

    report = books.run()

    assert found(report) == set()
    assert "still changing" in report["notes"][0]


def test_a_change_whose_event_was_late_everywhere_closes_once_it_comes(books, stripe, shop):
    late, silent = (books.deliver(stripe.create("charge", at=AN_HOUR_AGO)) for _ in range(2))
    for charge in (late, silent):
        shop.book(charge.object)
    change = stripe.update(late.id, status="failed")
    stripe.hide(change.event["id"])
    stripe.update(silent.id, event=None, status="failed")
    assert len(found(books.run())) == 4

    books.deliver(change, stripe.update(silent.id, at=clock.now() + 5, description="Afterwards"))
    with books.sandbox.app.app_context():
        nightly.submit_due(books.sandbox.settings, clock.now())

    still_open = [diff["id"] for diff in books.report()["diffs"] if diff["state"] == "open"]
    assert still_open == [silent.id] * 2


@pytest.mark.parametrize("code", [None, "resource_missing"])
def test_a_listed_object_is_compared_though_its_own_address_answers_404(books, stripe, shop, code):
    for _ in range(10):  # As many as make a key look like another account's.
        shop.book(books.deliver(stripe.create("charge", at=AN_HOUR_AGO), drain=False).object)
    charge = books.deliver(stripe.create("charge", at=AN_HOUR_AGO))
    shop.book(charge.object)
    stripe.update(charge.id, event=None, amount=1)
    for path in ("/v1/charges/", "/v1/webhook_endpoints", "/v2/"):
        stripe.fail(stripe.error(404, code), times=100, path=path)

    assert found(books.run()) == {
        ("records", "fields_differ", charge.id, "repaired"),
        ("table", "fields_differ", charge.id, "open"),
    }
    assert not books.sandbox.record("pay", "charge", charge.id).deleted


def test_a_bare_404_confirms_no_absence_and_the_report_says_why(books, stripe, shop):
    shop.book({"id": "ch_unknown", "created": AN_HOUR_AGO, "status": "succeeded", "amount": 1})
    stripe.fail(404, times=100, path="/v1/charges/")

    report = books.run()

    assert found(report, "partial") == set()
    assert "Without the error code resource_missing" in report["not_checked"][0]
    assert report["notes"] == []
