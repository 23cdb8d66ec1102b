from threading import Event

import pytest

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.jobs import tasks
from hookkeeper.operations import bulk, lanes
from hookkeeper.operations.bulk import acting, freezing
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.store import bulk as stored
from hookkeeper.store import sql
from hookkeeper.testing import stripe_event
from tests.desk.shop import Shop
from tests.support import access
from tests.support.events import paid

DEAD = EventFilter(states=["dead"])


def prepare(shop, action="replay", events=DEAD, **options):
    with shop.app.app_context():
        return bulk.prepare(action, events, "test", **options)


def start(shop, run, *, drain=True, **options):
    with shop.app.app_context():
        bulk.start(run.id, "test", "For a test.", **options)
    if drain:
        shop.sandbox.drain()
    return now(shop, run)


def now(shop, run):
    with shop.app.app_context():
        return bulk.find(run.id)


def take_a_turn(shop):
    with shop.app.app_context():
        assert tasks.run_next(shop.app, "bulk", Event())


def test_it_acts_once_on_exactly_the_frozen_set_oldest_first(shop, monkeypatch):
    monkeypatch.setattr(freezing, "BATCH", 7)
    shop.fail(20)
    run = prepare(shop)
    assert (run.state, run.total) == ("counting", 7)
    shop.send("evt_late")
    shop.sandbox.drain()
    assert now(shop, run).breakdown["types"] == {"invoice.paid": 20}
    shop.sandbox.act("discard", "evt_3")
    shop.sandbox.act("replay", "evt_4")
    shop.sandbox.drain()
    shop.broken = False

    start(shop, run, drain=False)
    run = start(shop, run)

    assert shop.fulfilled == [f"evt_{n}" for n in range(20) if n not in (3, 4)]
    assert (run.state, run.acted, run.skipped) == ("finished", 18, 2)
    assert shop.find(state="dead") == ["evt_late", "evt_4"]


def test_events_that_newer_ones_have_overtaken_are_set_apart(shop):
    then = int(clock.now()) - 100
    shop.send("evt_voided", of={"id": "in_1"}, status="open", created=then)
    shop.send("evt_1", "invoice.voided", of={"id": "in_1"}, status="void")
    shop.send("evt_refunded", "payment_intent.succeeded", of={"id": "pi_1"})
    shop.send("evt_2", "charge.refunded", of={"id": "ch_1"}, payment_intent="pi_1")
    shop.send("evt_3", "invoice.payment_succeeded", of={"id": "in_2"}, status="paid", created=then)
    shop.send("evt_current", of={"id": "in_2"}, status="paid", created=then)
    shop.sandbox.drain()
    shop.broken = False

    run = prepare(shop)
    start(shop, run, skip_superseded=True)

    assert (run.total, run.superseded) == (3, 2)
    assert shop.fulfilled == ["evt_current"]


def test_a_payment_refunded_after_the_preview_is_not_replayed(shop):
    for number in (1, 2):
        shop.send(f"evt_{number}", "payment_intent.succeeded", of={"id": f"pi_{number}"})
    shop.sandbox.drain()
    run = prepare(shop)
    shop.send("evt_refund", "charge.refunded", of={"id": "ch_1"}, payment_intent="pi_1")
    shop.sandbox.drain()
    shop.broken = False

    run = start(shop, run, skip_superseded=True)

    assert shop.fulfilled == ["evt_2"]
    assert (run.superseded, run.acted, run.skipped) == (0, 1, 1)


def test_the_news_of_a_refund_is_not_superseded_by_that_refund(shop):
    shop.send("evt_refund", "refund.created", of={"id": "re_1"}, charge="ch_1")
    shop.send("evt_news", "charge.refunded", of={"id": "ch_1"})
    shop.sandbox.drain()

    run = prepare(shop, events=EventFilter(type="charge.refunded"))

    assert (run.total, run.superseded) == (1, 0)


@pytest.mark.parametrize(("action", "acted"), [("replay", 0), ("discard", 1)])
def test_the_api_leaves_superseded_events_out_only_where_the_page_does(small_shop, action, acted):
    small_shop.send("evt_1", "payment_intent.succeeded", of={"id": "pi_1"})
    small_shop.send("evt_2", "charge.refunded", of={"id": "ch_1"}, payment_intent="pi_1")
    small_shop.sandbox.drain()
    api = access.api(small_shop.sandbox)

    run = api.post("/api/v1/bulk", json={"action": action, "filter": {"state": "dead"}}).json()
    api.post(f"/api/v1/bulk/{run['id']}/start", json={"reason": "Refunded."}).raise_for_status()
    small_shop.sandbox.drain()

    assert api.get(f"/api/v1/bulk/{run['id']}").json()["acted"] == acted


def test_it_waits_for_the_workers_so_that_live_events_are_not_buried(small_shop):
    small_shop.fail(20)
    run = start(small_shop, prepare(small_shop), drain=False)

    take_a_turn(small_shop)
    take_a_turn(small_shop)

    assert now(small_shop, run).acted == acting.SMALLEST_BATCH


def test_a_paused_step_does_not_hold_it_up(small_shop):
    small_shop.fail(20)
    with small_shop.app.app_context():
        lanes.set_paused("*", True, "test", set())

    assert start(small_shop, prepare(small_shop)).state == "finished"


def test_cancelling_stops_it_and_a_discard_can_be_undone(shop):
    shop.fail(20)
    run = start(shop, prepare(shop, "discard"), drain=False)
    take_a_turn(shop)
    with shop.app.app_context():
        run = bulk.cancel(run.id, "test")
    shop.sandbox.drain()
    assert len(shop.find(state="discarded")) == run.acted == acting.SMALLEST_BATCH

    with shop.app.app_context():
        undo = bulk.prepare_undo(run, "test")
    start(shop, undo)

    assert len(shop.find(state="dead")) == 20


def test_the_email_that_chose_the_events_is_not_kept(small_shop, monkeypatch):
    monkeypatch.setattr(freezing, "BATCH", 1)
    for number in range(3):
        small_shop.send(f"evt_{number}", customer_email="customer-12@example.com")
    small_shop.sandbox.drain()

    run = prepare(small_shop, events=EventFilter(q="customer-12@example.com"))
    small_shop.sandbox.drain()

    assert start(small_shop, run).acted == 3
    with small_shop.app.app_context():
        kept = [sql.run(f"SELECT * FROM {table}") for table in ("bulk_runs", "tasks", "audit_log")]
    assert "customer-12" not in str(kept)


def test_an_old_preview_cannot_be_started_and_is_tidied_away(shop):
    shop.fail(2)
    run = prepare(shop)
    shop.sandbox.advance(2 * 86400)

    with pytest.raises(UserError, match="over a day old"):
        start(shop, run)
    with shop.app.app_context():
        bulk.tidy(shop.sandbox.settings, clock.now())
        assert stored.oldest(run.id, 0, 10) == []


@pytest.fixture
def api(sandbox):
    for number in (1, 2, 3):
        sandbox.send("stripe", paid(number))
    sandbox.drain()
    return access.api(sandbox, "operator")


def test_ids_narrow_a_search_and_do_not_replace_it(api):
    body = {"action": "discard", "filter": {"q": "in_1, in_2"}, "ids": [2, 3]}

    assert api.post("/api/v1/bulk", json=body).json()["total"] == 1


def test_undoing_a_discard_leaves_what_someone_has_restored_and_discarded_again(sandbox, api):
    run = api.post("/api/v1/bulk", json={"action": "discard", "filter": {}}).json()
    api.post(f"/api/v1/bulk/{run['id']}/start", json={"reason": "A slip."})
    sandbox.drain()
    for action in ("undo-discard", "discard"):
        sandbox.act(action, "evt_1")

    assert api.post(f"/api/v1/bulk/{run['id']}/undo").json()["total"] == 2


@pytest.mark.parametrize("verb", ["start", "undo"])
def test_what_a_cancelled_run_cannot_do_is_a_conflict(api, verb):
    run = api.post("/api/v1/bulk", json={"action": "replay", "filter": {}}).json()
    api.post(f"/api/v1/bulk/{run['id']}/cancel")

    assert api.post(f"/api/v1/bulk/{run['id']}/{verb}").status_code == 409


def test_a_refund_counts_against_its_payment_only_once_it_is_trusted(shop):
    shop.send("evt_paid", "payment_intent.succeeded", of={"id": "pi_1"})
    refund = {"id": "ch_1", "payment_intent": "pi_1"}
    shop.sandbox.send("stripe", stripe_event("charge.refunded", refund, id="evt_1", livemode=False))
    counted = []

    for action in ("discard", "undo-discard", "release"):
        shop.sandbox.drain()
        assert shop.sandbox.act(action, "evt_1") is None
        counted.append(prepare(shop).superseded)

    assert counted == [0, 0, 1]


@pytest.mark.parametrize(
    ("source", "payment", "superseded"),
    [("stripe", "1001", 1), ("other", "1001", 0), ("other", "pi_1", 1)],
)
def test_another_shops_refund_of_the_same_number_supersedes_nothing(
    make_sandbox, source, payment, superseded
):
    stripe = {"provider": "stripe"}
    shop = Shop(make_sandbox(sources={"stripe": stripe, "other": stripe}))
    shop.send("evt_paid", "payment_intent.succeeded", of={"id": payment})
    refund = stripe_event("charge.refunded", {"id": "ch_1", "payment_intent": payment})
    shop.sandbox.send(source, refund)
    shop.sandbox.drain()

    assert prepare(shop).superseded == superseded
