"""Each condition fires when it should, and only then."""

from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from hookkeeper import clock
from hookkeeper.alerts import watch, work
from hookkeeper.operations.lanes import set_paused
from hookkeeper.processing.outcomes import Outcome
from hookkeeper.processing.settling import settle
from hookkeeper.reconcile import requests
from hookkeeper.store import alerts, backlog, copying, diffs, runs, sql, steps
from hookkeeper.store.database import on_sqlite, transaction
from hookkeeper.store.events import Changing
from hookkeeper.testing import Sandbox, sign
from tests.ops.support import DAY, execute, on_sqlite_only
from tests.support.destination import Application
from tests.support.events import paid


def firing(sandbox, kind, after=0):
    """Check now and again after a while, and return the details of the kind's alerts by title."""
    with sandbox.app.app_context():
        for seconds in (after, 0):
            watch.check(sandbox.settings, clock.now())
            sandbox.advance(seconds)
        return {alert.title: alert.detail for alert in alerts.firing() if alert.kind == kind}


def failing_on_zero(sandbox):
    @sandbox.handler("stripe", "invoice.paid", name="fulfil")
    def fulfil(event, ctx):
        if not event.object["amount_paid"]:
            raise KeyError(f"the order {event.object['id']}")


def test_events_that_wait_too_long(sandbox):
    failing_on_zero(sandbox)
    sandbox.send("stripe", paid(1))
    assert firing(sandbox, "backlog", after=200) == {}
    assert [*firing(sandbox, "backlog", after=200)] == ["Events are waiting for a worker"]

    with sandbox.app.app_context():
        set_paused("fulfil", True, "test", {"fulfil"})
    sandbox.drain()
    [(title, detail)] = firing(sandbox, "backlog", after=700).items()
    assert (title, detail.endswith("It is paused.")) == ("Events are waiting for fulfil", True)


@on_sqlite_only
def test_an_old_event_that_is_replayed_or_awaits_a_retry_is_no_backlog(make_sandbox):
    sandbox = make_sandbox(retry_delays=[10 * DAY])
    failing_on_zero(sandbox)
    sandbox.send("stripe", paid(1))
    sandbox.send("stripe", paid(2, amount=0))
    sandbox.drain()
    sandbox.advance(DAY)

    sandbox.act("replay", "evt_1", again=True)

    assert firing(sandbox, "backlog") == {}


def test_a_failure_group_does_not_clear_while_its_retry_runs(make_sandbox):
    sandbox, seen = make_sandbox(retry_delays=[100], lease_seconds=1000), []

    @sandbox.handler("stripe", "invoice.paid")
    def fulfil(event, ctx):
        seen.append([*firing(sandbox, "failure-group", after=61).values()])
        raise KeyError

    sandbox.send("stripe", paid(1))
    sandbox.drain(retries=True)

    assert [[detail[:22] for detail in details] for details in seen] == [
        [],
        ["0 dead and 1 retrying."],
    ]


def test_a_failure_group_gives_the_class_and_the_place_but_not_the_message(make_sandbox):
    sandbox = make_sandbox(retry_delays=[])
    failing_on_zero(sandbox)
    sandbox.send("stripe", paid(1, amount=0))
    sandbox.drain()

    [(title, detail)] = firing(sandbox, "failure-group").items()

    assert title == "fulfil fails with KeyError"
    assert detail.startswith(f"1 dead and 0 retrying. Raised at {__file__}:")
    assert "order" not in detail
    sandbox.act("discard", "evt_1")
    assert firing(sandbox, "failure-group", after=61) == {}


def test_a_rising_failure_rate_for_one_type(sandbox):
    failing_on_zero(sandbox)
    for number in range(40):
        sandbox.send("stripe", paid(number, amount=number % 8))
    sandbox.drain()
    assert firing(sandbox, "failure-rate") == {}

    for number in range(40, 50):
        sandbox.send("stripe", paid(number, amount=0))
    sandbox.drain()
    assert firing(sandbox, "failure-rate") == {
        "Many invoice.paid events from stripe are failing": "15 of the latest 50 have failed."
    }
    assert firing(sandbox, "failure-rate", after=3700) == {}


@pytest.mark.parametrize(("accepted", "quiet_up_to"), [(1, 19), (0, 4)])
@on_sqlite_only
def test_a_spike_of_rejections_or_nothing_but_rejections(sandbox, accepted, quiet_up_to):
    def forge():
        assert sandbox.app.test_client().post("/hooks/stripe", data="{}").status_code in (400, 401)

    for number in range(accepted):
        sandbox.send("stripe", paid(number))
    for _ in range(quiet_up_to):
        forge()
    assert firing(sandbox, "rejections") == {}

    forge()
    assert [*firing(sandbox, "rejections")] == ["Deliveries to stripe are being rejected"]
    assert firing(sandbox, "rejections", after=3800) == {}


@pytest.mark.parametrize(("late_by", "drifting"), [(330, True), (DAY, False)])
@on_sqlite_only
def test_refusals_near_the_edge_of_the_time_window(sandbox, late_by, drifting):
    request = sign(sandbox.settings.sources["stripe"], paid(1))
    sandbox.advance(late_by)
    for _ in range(3):
        sandbox.app.test_client().post("/hooks/stripe", data=request.body, headers=request.headers)

    assert bool(firing(sandbox, "clock-drift")) == drifting


class Tally(NamedTuple):
    span: int
    metric: str
    start: int
    source: str
    shard: int
    count: int


def test_silence_is_judged_by_the_sources_own_history(make_sandbox):
    sandbox = make_sandbox(timezone="Europe/Berlin")

    def silent_at(last_delivery, now):
        """It sends 5 a minute on weekdays from 9 to 17. The clocks change on 28 March."""
        start, end = (datetime.fromisoformat(t).timestamp() for t in ("2027-03-01", last_delivery))
        rows = []
        for hour in range(int(start), int(end), 3600):
            local = datetime.fromtimestamp(hour, UTC).astimezone(sandbox.settings.timezone)
            if local.weekday() < 5 and 9 <= local.hour < 17:
                rows.append(Tally(3600, "received", hour, "stripe", 0, 300))
                rows += [Tally(60, "received", hour + m * 60, "stripe", 0, 5) for m in range(60)]
        with sandbox.app.app_context(), transaction():
            sql.run("DELETE FROM tallies")
            sql.run("DELETE FROM alerts")
            sql.insert("tallies", [*rows, Tally(0, "received", 0, "stripe", 0, 5 * len(rows))])
        sandbox.advance(datetime.fromisoformat(now).timestamp() - clock.now())
        return bool(firing(sandbox, "silent-source"))

    assert not silent_at("2027-03-26T17:00+01:00", "2027-03-29T08:55+02:00")  # A weekend.
    assert silent_at("2027-03-26T17:00+01:00", "2027-03-29T09:10+02:00")
    assert not silent_at("2027-03-30T17:00+02:00", "2027-03-30T18:30+02:00")
    assert not silent_at("2027-03-30T11:00+02:00", "2027-03-30T11:10+02:00")
    assert silent_at("2027-03-30T11:00+02:00", "2027-03-30T11:16+02:00")
    assert silent_at("2027-03-30T11:00+02:00", "2027-05-30T11:16+02:00")
    assert not silent_at("2027-03-01T11:00+01:00", "2027-03-01T15:00+01:00")  # No history.


@on_sqlite_only
@pytest.mark.parametrize("discarded", [False, True])
def test_an_open_circuit(make_sandbox, closing, discarded):
    shop = closing(Application())
    shop.answer = lambda received: 503
    sandbox = make_sandbox(destinations={"shop": shop.destination(breaker_failures=1)})
    sandbox.send("stripe", paid(1))
    sandbox.drain()
    assert [*firing(sandbox, "circuit-open")] == ["The destination shop is not accepting events"]

    shop.answer = lambda received: 200
    if discarded:
        sandbox.act("discard", "evt_1")
    sandbox.drain(retries=True)
    assert firing(sandbox, "circuit-open", after=61) == {}


def test_held_events(sandbox):
    sandbox.send("stripe", paid(1))
    assert firing(sandbox, "held") == {}

    sandbox.send("stripe", paid(2, livemode=False))
    assert [*firing(sandbox, "held")] == ["Events from stripe are held"]

    sandbox.act("release", "evt_2")
    assert firing(sandbox, "held", after=61) == {}


def test_replayed_steps_that_a_cut_batch_hands_back_are_no_backlog(make_sandbox):
    sandbox = make_sandbox(retry_delays=[])
    failing_on_zero(sandbox)
    sandbox.send("stripe", paid(1, amount=0))
    sandbox.drain()
    sandbox.advance(2 * DAY)
    sandbox.act("replay", "evt_1")

    with sandbox.app.app_context():
        with transaction(), Changing() as changing:
            backlog.remove([1])
            claims = steps.claim(changing, "fulfil", [1], "a worker", clock.now() + 30)
        settle([Outcome(*claims)], sandbox.settings)

    assert firing(sandbox, "backlog") == {}
    assert firing(sandbox, "backlog", after=300)


@pytest.mark.parametrize(("used", "expected"), [(89, False), (91, True)])
def test_a_disk_that_is_nearly_full(make_sandbox, monkeypatch, used, expected):
    monkeypatch.setattr(work.shutil, "disk_usage", lambda folder: (100, used, 100 - used))
    sandbox = make_sandbox()
    with sandbox.app.app_context():
        is_local = on_sqlite()

    assert bool(firing(sandbox, "disk-full")) == (expected and is_local)
    assert bool(firing(make_sandbox(alerts={"disk_path": "."}), "disk-full")) == expected


@on_sqlite_only
@pytest.mark.parametrize(("path", "titles"), [("~", []), ("typo", ["The disk cannot be watched"])])
def test_a_disk_that_is_not_there(make_sandbox, path, titles):
    sandbox = make_sandbox(alerts={"disk_path": path, "disk_percent": 100})

    assert [*firing(sandbox, "disk-full")] == titles


def test_a_reconciliation_that_is_missed_partial_or_has_open_diffs(make_sandbox, stripe_double):
    source = {"provider": "stripe", "api_key": "rk_live_unused", "api_base": stripe_double.url}
    sandbox = make_sandbox(sources={"stripe": source})
    assert firing(sandbox, "reconciliation-missed", after=DAY) == {}
    assert firing(sandbox, "reconciliation-missed", after=DAY)

    with sandbox.app.app_context(), transaction():
        run = requests.start(sandbox.settings.sources["stripe"], "test")
    assert firing(sandbox, "reconciliation-missed", after=61) == {}
    assert firing(sandbox, "reconciliation-partial", after=600) == {}  # It is still going.

    execute(sandbox, "UPDATE runs SET finished_at = 1")
    assert firing(sandbox, "reconciliation-partial")

    with sandbox.app.app_context(), transaction():
        ranged = requests.start(sandbox.settings.sources["stripe"], "test", clock.now() - 7200)
        ranged.status = runs.COMPLETE
    assert firing(sandbox, "reconciliation-partial", after=61)

    execute(sandbox, "UPDATE runs SET status = :status", status=runs.COMPLETE)
    found = diffs.Finding("table", "t", "ch_1", "fields_differ", "charge", *[None] * 3, "{}", 1, "")
    with sandbox.app.app_context(), transaction():
        diffs.note("stripe", run.id, [found], clock.now())
    assert [*firing(sandbox, "reconciliation-open", after=200).values()] == ["Open: 1."]
    assert firing(sandbox, "reconciliation-partial") == {}

    sandbox.advance(DAY + 3600)
    assert firing(sandbox, "reconciliation-missed", after=200)


def test_checking_takes_no_more_work_as_events_pile_up(closing):
    sandbox = closing(Sandbox())
    failing_on_zero(sandbox)

    def sqlite_steps_after(numbers):
        for number in numbers:
            sandbox.send("stripe", paid(number, amount=number % 2))
        sandbox.drain()
        steps = []
        with sandbox.app.app_context():
            connection = copying.Driver.current().connection
            connection.set_progress_handler(lambda: steps.append(1), 10)
            for check in watch.CHECKS:
                list(check(sandbox.settings, clock.now()))
            connection.set_progress_handler(None, 0)
        return len(steps)

    few, many = sqlite_steps_after(range(200)), sqlite_steps_after(range(200, 600))

    assert 0 < many < 1.1 * few
