"""Runs over a range that a person chose."""

import pytest

from hookkeeper import clock
from tests.reconcile.conftest import DAY, NOW, found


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
