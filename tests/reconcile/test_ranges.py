"""Runs over a range that a person chose."""

from threading import Event

import pytest

from hookkeeper import clock
from hookkeeper.jobs import tasks
from hookkeeper.reconcile import requests
from hookkeeper.store import runs
from hookkeeper.store.database import transaction
from tests.reconcile.conftest import DAY, HOUR, NOW, found


def test_an_end_alone_checks_the_events_before_it_though_runs_have_passed_it(make_books, stripe):
    books = make_books(events=["*"], start_at=clock.as_datetime(NOW - 20 * DAY).isoformat())
    assert found(books.run()) == set()
    lost = stripe.create("charge", at=NOW - 6 * DAY)

    report = books.run(until=NOW - 5 * DAY)

    assert found(report) == {("events", "missed_event", lost.event["id"], "open")}


@pytest.mark.parametrize(
    ("since", "until", "why"),
    [(NOW, None, "newer than settle_seconds"), (None, NOW - 3 * DAY, "before the source's")],
    ids=["too new", "too old"],  # With the time in them, parallel runners would disagree.
)
def test_a_range_with_nothing_to_check_does_not_read_as_clean(make_books, since, until, why):
    books = make_books(events=["*"], settle_seconds=DAY)

    report = books.run(since, until)

    assert (report["status"], books.today()) == ("partial", "partial")
    assert why in report["not_checked"][0]


def test_a_chosen_range_leaves_a_stalled_run_to_resume_in_its_turn(make_books, stripe):
    books = make_books(events=["*"])
    lost, app = stripe.create("charge", at=NOW - DAY), books.sandbox.app
    stripe.fail(500, times=1000, path="/v1/events")
    books.run()
    stripe.recover()

    def claim(run):
        with transaction():
            return tasks.claim(app, requests.KIND, run.task_id)

    books.sandbox.advance(120)
    with app.app_context():
        stalled = runs.latest("pay")
        chosen = claim(requests.start(books.source, "test", NOW - 2 * HOUR))
        resumed, stalled_id = claim(stalled), stalled.id
        tasks.run(app, resumed, Event())
        assert runs.get(stalled_id).status != "complete"
        tasks.run(app, chosen, Event())
        assert runs.latest("pay").status == "complete"
        books.sandbox.advance(120)
        tasks.run(app, claim(runs.get(stalled_id)), Event())

    assert found(books.report(stalled_id)) == {("events", "missed_event", lost.event["id"], "open")}
