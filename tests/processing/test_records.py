from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookkeeper import clock
from hookkeeper.processing.ordering import Order
from hookkeeper.processing.records import state_of
from hookkeeper.providers import Snapshot, provider_class
from hookkeeper.testing import stripe_event
from tests.support.events import outcomes

NOON = 1_780_000_000
STRIPE = provider_class("stripe")
ORDER = Order(STRIPE)


def change(type, at=NOON, id="x", **fields):
    return stripe_event(type, {"id": id, **fields}, created=at)


def deliver(sandbox, *events, source="stripe"):
    for event in events:
        sandbox.send(source, event)
        sandbox.drain()


@pytest.fixture
def fetching(make_sandbox, stripe_double):
    api = {"api_key": stripe_double.api_key, "api_base": stripe_double.url}
    return make_sandbox(sources={"stripe": {"provider": "stripe", **api}})


@pytest.mark.parametrize(
    ("history", "status", "deleted"),
    [
        ([("updated", 0, "paid"), ("updated", 1, "open")], "open", False),
        ([("created", 0, "draft"), ("finalized", 0, "open"), ("paid", 0, "paid")], "paid", False),
        ([("created", 0, "strange"), ("updated", 0, "stranger")], "stranger", False),
        ([("updated", 0, "draft"), ("deleted", 0, "draft")], "draft", True),
        ([("deleted", 0, "draft"), ("created", 1, "open")], "open", False),
    ],
)
def test_every_arrival_order_leaves_the_newest_state(sandbox, history, status, deleted):
    for number, order in enumerate(permutations(history)):
        for type, at, state in order:
            deliver(sandbox, change(f"invoice.{type}", NOON + at, f"in_{number}", status=state))

        record = sandbox.record("stripe", "invoice", f"in_{number}")
        assert (record["status"], record.deleted, record.tied) == (status, deleted, False)


def test_a_tie_that_nothing_settles_is_flagged_until_a_newer_state_comes(sandbox):
    deliver(sandbox, *(change("customer.updated", name=name) for name in "ab"))
    assert sandbox.record("stripe", "customer", "x").tied

    deliver(sandbox, change("customer.updated", NOON + 1, name="c"))
    assert not sandbox.record("stripe", "customer", "x").tied


def test_two_events_that_carry_one_state_do_not_tie(sandbox):
    deliver(sandbox, change("invoice.paid", url="a"), change("invoice.payment_succeeded", url="b"))

    assert not sandbox.record("stripe", "invoice", "x").tied


@pytest.mark.parametrize("clock_ahead", [0, 120])
def test_the_provider_settles_a_tie_and_the_loser_is_stale(fetching, stripe_double, clock_ahead):
    stale = {}
    fetching.handler("stripe", "*")(lambda e, ctx: stale.update({e.object["name"]: ctx.is_stale}))
    customer, at = stripe_double.create("customer"), clock.now() + clock_ahead
    for name in ("older", "newer"):
        fetching.send("stripe", stripe_double.update(customer.id, at=at, name=name).event)
    fetching.drain()

    record = fetching.record("stripe", "customer", customer.id)
    assert (record["name"], record.tied) == ("newer", False)
    assert stale == {"older": True, "newer": False}


def test_a_thin_event_gets_its_record_by_fetching(fetching, stripe_double):
    seen = []
    fetching.handler("stripe", "*.captured", skip_stale=True)(
        lambda event, ctx: seen.append((event.object, ctx.record["amount"]))
    )
    handled, other = (stripe_double.create("charge", amount=amount) for amount in (5, 7))
    unhandled = stripe_double.thin_event("v1.charge.updated", other.id)
    deliver(fetching, stripe_double.thin_event("v1.charge.captured", handled.id), unhandled)

    assert seen == [(None, 5)]
    assert fetching.record("stripe", "charge", other.id)["amount"] == 7
    assert fetching.event(unhandled["id"]).state == "recorded"


def test_an_object_that_is_gone_leaves_a_readable_tombstone(fetching, stripe_double):
    seen = []
    fetching.handler("stripe", "*")(lambda event, ctx: seen.append(ctx.fetch()))
    customer = stripe_double.create("customer", name="kept")
    stripe_double.delete(customer.id)
    deliver(fetching, customer.event)

    assert [(record.deleted, record["name"]) for record in seen] == [(True, "kept")]


def test_fetching_without_a_key_is_a_dead_letter_that_says_so(sandbox):
    sandbox.handler("stripe", "*")(lambda event, ctx: ctx.fetch())
    deliver(sandbox, event := change("customer.updated"))

    assert sandbox.event(event["id"]).state == "dead"
    assert "api_key" in sandbox.event(event["id"]).attempts[0].error


def test_staleness_is_judged_at_each_attempt(sandbox):
    seen = []

    @sandbox.handler("stripe", "invoice.finalized")
    def remind(event, ctx):
        seen.append((ctx.is_stale, ctx.record.status))
        assert ctx.attempt > 1

    @sandbox.handler("stripe", "invoice.*", skip_stale=True)
    def mirror(event, ctx):
        seen.append(event.object["status"])

    late = change("invoice.created", NOON - 5, status="draft")
    deliver(sandbox, change("invoice.finalized", status="open"))
    seen.remove("open")
    deliver(sandbox, change("invoice.paid", status="paid"), late)
    sandbox.drain(retries=True)

    assert seen == [(False, "open"), "paid", (True, "paid")]
    assert (sandbox.event(late["id"]).state, outcomes(sandbox, late["id"])) == ("done", ["skipped"])


def test_declared_transitions_order_ones_own_objects(make_sandbox):
    sandbox = make_sandbox(sources={"shop": {"provider": "standard-webhooks"}})
    sandbox.lifecycle("shop", "order", {"placed": ["paid"], "paid": ["shipped"]})
    for number, order in enumerate(permutations(["placed", "paid", "shipped"])):
        for status in order:
            event = {"type": f"order.{status}", "data": {"id": str(number), "status": status}}
            deliver(sandbox, event, source="shop")

        record = sandbox.record("shop", "order", str(number))
        assert (record.status, record.tied) == ("shipped", False)


def test_fetched_state_never_replaces_what_arrived_during_the_request():
    def state(name, **origin):
        return state_of("s", Snapshot("customer", "x", {"name": name}, at=NOON), **origin)

    record = merged([state("during", event_pk=1), state("before", fetched_at=clock.now() - 1)])

    assert b"during" in record.data
    assert record.rivals


@st.composite
def histories(draw):
    """An object's true states, oldest first, often several in one second."""
    type = draw(st.sampled_from(sorted(STRIPE.lifecycles)))
    transitions = STRIPE.lifecycles[type]
    status, at, states = draw(st.sampled_from(sorted(transitions))), NOON, []
    for number in range(draw(st.integers(1, 6))):
        states.append(Snapshot(type, "x", {"number": number}, status, at, created=number == 0))
        at += draw(st.sampled_from([0, 0, 1]))
        status = draw(st.sampled_from([status, *transitions.get(status, ())]))
    states[-1].deleted = draw(st.booleans())
    return [state_of("s", snapshot, event_pk=pk) for pk, snapshot in enumerate(states)]


def merged(states):
    record = None
    for state in states:
        record = ORDER.merge(record, state)
    return record


@given(histories(), st.data())
def test_in_any_order_the_record_is_the_newest_state_or_is_flagged(history, data):
    repeats = data.draw(st.lists(st.sampled_from(history), max_size=3))
    record = merged(data.draw(st.permutations(history + repeats)))

    assert record.at == history[-1].at
    assert record.rivals or record.data == history[-1].data
    assert bool(record.rivals) == bool(merged(history).rivals)
    assert not ORDER.is_stale(history[-1], record)
    assert all(ORDER.is_stale(state, record) for state in history if state.at < record.at)


@given(st.permutations(range(5)), st.lists(st.integers(0, 9), min_size=5, max_size=5))
def test_a_version_outranks_any_time(versions, times):
    snapshots = [
        Snapshot("t", "x", {}, at=at, version=v) for v, at in zip(versions, times, strict=True)
    ]

    assert merged(state_of("s", snapshot) for snapshot in snapshots).version == 4


def plan(name, at=NOON, **origin):
    snapshot = Snapshot("customer", "x", {"metadata": {"plan": name}}, at=at)
    return state_of("s", snapshot, **origin)


def fetched(name, at):
    return plan(name, at, fetched_at=clock.now())


def test_a_nested_change_in_the_second_of_a_fetch_is_not_dropped():
    assert merged([fetched("basic", NOON), plan("pro")]).rivals


@pytest.mark.parametrize("newer_at", [NOON, NOON + 30])
def test_a_fetch_never_makes_a_stale_event_fresh(newer_at):
    older, newer = plan("basic"), plan("pro", newer_at)
    for order in permutations([older, newer, None]):
        record = merged(state or fetched("pro", NOON + 60) for state in order)

        assert (ORDER.is_stale(older, record), ORDER.is_stale(newer, record)) == (True, False)


def test_a_reply_that_only_nests_differently_makes_no_event_stale():
    event = plan("pro")

    assert not ORDER.is_stale(event, merged([event, event, fetched({"id": "pro"}, NOON + 60)]))


@pytest.mark.parametrize("step", [1, -1])
def test_a_dismissed_github_review_is_no_longer_approved(make_sandbox, step):
    sandbox = make_sandbox(sources={"github": {"provider": "github"}})
    for action, state in [("submitted", "approved"), ("dismissed", "dismissed")][::step]:
        review = {"id": 1, "state": state, "submitted_at": "2026-01-02T10:00:00Z"}
        sandbox.send("github", {"action": action, "review": review}, type="pull_request_review")
        sandbox.drain()

    assert sandbox.record("github", "pull_request_review", "1").status == "dismissed"


def test_two_adyen_merchants_reports_of_one_name_are_two_events_and_records(make_sandbox):
    sandbox, seen = (
        make_sandbox(sources={"adyen": {"provider": "adyen", "secrets": ["ab" * 32]}}),
        [],
    )

    @sandbox.handler("adyen", "REPORT_AVAILABLE")
    def note(event, ctx):
        seen.append((event.object["merchantAccountCode"], ctx.record["merchantAccountCode"]))

    for merchant in ("ShopEU", "ShopUS", "ShopEU"):
        item = {"eventCode": "REPORT_AVAILABLE", "success": "true", "pspReference": "report.csv"}
        items = [{"NotificationRequestItem": item | {"merchantAccountCode": merchant}}]
        sandbox.send("adyen", {"live": "true", "notificationItems": items})
        sandbox.drain()

    assert seen == [("ShopEU", "ShopEU"), ("ShopUS", "ShopUS")]
