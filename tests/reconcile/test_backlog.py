"""The events that keep a day open."""

from datetime import timedelta

from hookkeeper.reconcile import days
from hookkeeper.store import waiting
from tests.reconcile.conftest import DAY


def test_a_day_counts_its_own_events_and_today_all_of_them(
    database_url, make_books, stripe, monkeypatch
):
    books = make_books(events=["*"], config={"timezone": "UTC"})
    books.sandbox.send("pay", stripe.create("charge", amount=100).event | {"livemode": False})
    books.sandbox.advance(2 * DAY)
    books.deliver(stripe.create("charge", amount=20), drain=False)
    books.sandbox.advance(DAY)
    books.deliver(stripe.create("charge", amount=3), drain=False)  # Not yet overdue.

    def backlogs():
        with books.sandbox.app.app_context():
            [shown] = days.between([books.source], days.today() - timedelta(days=3), days.today())
            return [(day.state, day.unfinished, day.unfinished_amounts) for day in shown]

    assert backlogs() == [
        ("open", {"held": 1}, {"USD": 100}),
        ("not run", {}, {}),
        ("open", {"overdue": 1}, {"USD": 20}),
        ("open", {"held": 1, "overdue": 1}, {"USD": 120}),
    ]
    monkeypatch.setattr(waiting, "MOST_SUMMED", 1)
    assert backlogs()[-1] == ("open", {"held": 1, "overdue": 1}, {})
