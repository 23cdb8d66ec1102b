from datetime import time

import pytest

from hookkeeper import clock
from hookkeeper.demo.http_double import Answered
from hookkeeper.errors import UserError
from hookkeeper.reconcile import days, nightly, objects, requests
from hookkeeper.store import alerts, runs
from tests.reconcile.conftest import DAY, HOUR, NOW, found

AN_HOUR_AGO, FOREVER = NOW - HOUR, float("inf")


@pytest.fixture
def books(make_books, stripe):
    books = make_books(events=["*"], objects=["charge"])
    stripe.page_cap = 2
    books.charges = [stripe.create("charge", at=AN_HOUR_AGO + n) for n in range(8)]
    books.deliver(*books.charges)
    for charge in (books.charges[0], books.charges[-1]):
        stripe.update(charge.id, event=None, amount=1)
    books.drifted = {("records", "fields_differ", books.charges[n].id, "repaired") for n in (0, -1)}
    return books


def pages(books, path):
    """Return the cursor of each request for a page of the first window."""
    asked = [a.query for a in books.double.requests if a.path == path]
    return [q.get("starting_after") for q in asked if int(q["created[gte]"]) < AN_HOUR_AGO]


@pytest.mark.parametrize("path", ["/v1/events", "/v1/charges"])
@pytest.mark.parametrize("fault", [429, 503, 401, None])
def test_a_stopped_run_is_partial_and_resumes_from_its_checkpoint(books, stripe, path, fault):
    stripe.fail(fault, FOREVER, path, after=3)
    stopped = books.run()
    assert (stopped["status"], books.today()) == ("partial", "partial")
    assert stopped["not_checked"]
    stripe.recover()
    stripe.requests.clear()

    report = books.run()

    assert (report["id"], found(report)) == (stopped["id"], books.drifted)
    assert None not in pages(books, path)
    (total,) = (total for total in report["totals"] if total["against"] == "records")
    assert (total["provider_amount"], total["local_amount"]) == (12_002, 16_000)


def test_a_worker_takes_a_stopped_run_up_again(database_url, books, stripe):
    stripe.throttle(FOREVER, "/v1/charges", after=3)
    books.run()
    stripe.recover()

    books.sandbox.advance(61)
    books.sandbox.drain()

    assert found(books.report()) == books.drifted


def test_a_list_whose_cursor_has_expired_starts_again(books, stripe):
    stripe.fail(401, path="/v1/charges", after=3)
    books.run()
    stripe.fail(400, path="/v1/charges")

    assert found(books.run()) == books.drifted


def test_a_refused_key_fails_the_run(books, stripe):
    stripe.api_key = "another"

    report = books.run()

    assert (report["status"], books.today()) == ("failed", "partial")
    assert "revoked" in report["not_checked"][0]


@pytest.mark.parametrize("reply", [Answered({"object": "list"}), 403])
def test_a_broken_list_reports_no_absence_and_the_rest_is_still_checked(books, stripe, reply):
    stripe.delete(books.charges[1].id, event=None)
    lost = stripe.create("invoice", at=AN_HOUR_AGO)
    stripe.fail(reply, path="/v1/charges", after=2)

    assert found(books.run(), "partial") == {
        ("events", "missed_event", lost.event["id"], "open"),
        ("records", "fields_differ", books.charges[-1].id, "repaired"),
    }


def test_an_absence_that_cannot_be_confirmed_is_not_reported(books, stripe):
    gone = stripe.delete(books.charges[1].id, event=None)
    stripe.fail(500, FOREVER, f"/v1/charges/{gone.id}")

    assert found(books.run(), "partial") == books.drifted
    stripe.recover()
    assert found(books.run()) == books.drifted | {
        ("records", "missing_at_provider", gone.id, "open")
    }


def test_a_cancelled_run_stops_and_can_go_on(books, stripe):
    def cancel(asked):
        if "starting_after" in asked.query:
            with books.sandbox.app.app_context():
                requests.cancel(runs.latest("pay"), "operator@example.com")

    stripe.before_answer = cancel
    assert "cancelled by operator@example.com" in books.run()["not_checked"][0]
    assert len(pages(books, "/v1/events")) == 2
    stripe.before_answer = lambda asked: None
    assert found(books.run()) == books.drifted


def test_a_source_has_one_run_at_a_time(books, stripe):
    answers = []

    def ask_again(asked):
        with books.sandbox.app.app_context():
            answers.append(requests.start(books.source, "someone").id)
            with pytest.raises(UserError, match="still going"):
                requests.start(books.source, "someone", since=NOW - DAY)
        stripe.before_answer = lambda asked: None

    stripe.before_answer = ask_again

    assert [books.run()["id"]] == answers


def test_a_complete_run_over_a_chosen_range_does_not_clear_a_partial_day(books, stripe):
    stripe.fail(403, path="/v1/events")
    books.run()

    assert books.run(since=NOW - 2 * HOUR)["status"] == "complete"
    assert books.today() == "partial"


def test_a_run_over_a_chosen_range_does_not_settle_a_day(books):
    assert books.run(since=NOW - 2 * HOUR)["status"] == "complete"
    assert books.today() == "not run"
    with books.sandbox.app.app_context():
        _, verdict = days.verdict([days.of(books.source, days.today())])
    assert verdict == "Today is not settled: pay has been checked only over a chosen range."

    books.run()

    assert books.today() == "repaired"


def test_a_day_with_an_overdue_event_is_open(make_books, stripe):
    books = make_books(events=["*"])
    books.deliver(stripe.create("charge"), drain=False)
    books.sandbox.advance(HOUR)

    assert found(books.run()) == set()
    assert books.today() == "open"


def test_missed_nights_are_made_up_once_and_a_new_installation_has_none(
    database_url, make_books, stripe
):
    at = clock.as_datetime(clock.now() - HOUR).time()
    config = {"timezone": "UTC", "reconcile_at": time(at.hour, at.minute)}
    config["alerts"] = {"notify": [f"json://{stripe.url.removeprefix('http://')}/summary"]}
    books = make_books(events=["*"], config=config)

    def runs_after(seconds):
        books.sandbox.advance(seconds)
        for _ in range(2):
            with books.sandbox.app.app_context():
                nightly.submit_due(books.sandbox.settings, clock.now())
            books.sandbox.drain()
        with books.sandbox.app.app_context():
            return [run.status for run in runs.newest("pay", None, 10)]

    assert runs_after(0) == runs_after(22 * HOUR) == []
    assert runs_after(2 * HOUR) == ["complete"]
    assert runs_after(5 * DAY) == ["complete"] * 2
    with books.sandbox.app.app_context():
        titles = [notice.title for notice in alerts.due_notifications(clock.now(), limit=9)]
    assert [title.rpartition(": ")[2] for title in titles] == ["clean"] * 2


def test_a_nightly_run_that_passes_midnight_is_summarized_under_its_own_day(make_books, stripe):
    config = {"timezone": "UTC", "reconcile_at": time(23, 50)}
    config["alerts"] = {"notify": [f"json://{stripe.url.removeprefix('http://')}/summary"]}
    books = make_books(events=["*"], config=config)
    books.sandbox.advance(2 * DAY - clock.now() % DAY - 300)
    with books.sandbox.app.app_context():
        day = requests.start(books.source, requests.NIGHTLY).day
    books.sandbox.advance(600)

    books.sandbox.drain()

    with books.sandbox.app.app_context():
        (notice,) = alerts.due_notifications(clock.now(), limit=9)
    assert notice.title == f"Reconciliation of pay on {day}: clean"


def test_a_fault_in_the_program_fails_the_run(books, monkeypatch):
    monkeypatch.setattr(objects, "changed", None)

    report = books.run()

    assert (report["status"], books.today()) == ("failed", "partial")
    assert "TypeError at" in report["not_checked"][0]
