"""Each provider from its webhook to its diff, against a double that pages and throttles."""

import pytest
from msgspec.json import encode

from hookkeeper import clock
from hookkeeper.processing import admission
from hookkeeper.store import inbox
from hookkeeper.store.database import transaction
from tests.doubles.github import HOOK, GitHubDouble
from tests.doubles.listing import iso
from tests.doubles.paypal import CLIENT_ID, PayPalDouble
from tests.doubles.rest import AnyStyleDouble, PaddleDouble, SquareDouble
from tests.doubles.shopify import ShopifyDouble
from tests.reconcile.conftest import DAY, HOUR, NOW, found

AN_HOUR_AGO = NOW - HOUR


@pytest.fixture
def connect(make_books, closing):
    def connect(kind, source, config=None, **reconcile):
        double = closing(kind())
        double.page_cap = 2
        return make_books(double, source, config, **reconcile), double

    return connect


def test_github_deliveries_are_backfilled_once_each_under_their_guid(connect):
    books, github = connect(GitHubDouble, {"provider": "github", "api": {"hook": HOOK}})
    had, lost = (
        github.add_delivery("issues", {"action": "opened", "issue": {"id": n}}, at=AN_HOUR_AGO)
        for n in (1, 2)
    )
    github.add_delivery("issues", lost["request"]["payload"], at=AN_HOUR_AGO, guid=lost["guid"])
    empty = github.add_delivery("push", None, at=AN_HOUR_AGO)
    books.sandbox.send("pay", had["request"]["payload"], event_id=had["guid"], type="issues")

    assert found(books.run()) == {
        ("events", "missed_event", delivery["guid"], "open") for delivery in (lost, empty)
    }
    books.sandbox.send("pay", {"ref": "main"}, event_id=empty["guid"], type="push")
    books.sandbox.drain()
    assert books.sandbox.record("pay", "issue", "2")
    assert found(books.run()) == set()


def connect_paypal(connect, **reconcile):
    source = {"provider": "paypal", "secrets": ["0EH40505U7160970P"]}
    return connect(PayPalDouble, source | {"api": {"client_id": CLIENT_ID}}, **reconcile)


def admit(books, *events):
    """Only PayPal can sign as PayPal."""
    with books.sandbox.app.app_context(), transaction():
        inbox.store([admission.admit(books.source, encode(e), {}, e, clock.now()) for e in events])
    books.sandbox.drain()


def test_paypal_events_are_listed_and_its_objects_fetched_by_id(connect):
    books, paypal = connect_paypal(connect, events=["*"], objects=["capture", "checkout-order"])
    same, failed, lost = (
        paypal.add_event("PAYMENT.CAPTURE.COMPLETED", "capture", at=AN_HOUR_AGO) for _ in range(3)
    )
    order = paypal.add_event("ORDER.APPROVED", "checkout-order", at=AN_HOUR_AGO, status="APPROVED")
    admit(books, same, failed, order)
    paypal.resources[f"/v2/payments/captures/{failed['resource']['id']}"]["status"] = "FAILED"
    del paypal.resources[f"/v2/checkout/orders/{order['resource']['id']}"]  # It expired unpaid.
    paypal.throttle(after=3)

    assert found(books.run()) == {
        ("events", "missed_event", lost["id"], "open"),
        ("records", "fields_differ", failed["resource"]["id"], "open"),
    }
    assert "checkout-order records that were not compared: 1." in books.report()["notes"][0]


@pytest.mark.parametrize(
    ("events", "delivered", "left_open"),
    [("*", True, []), ("*", False, ["missed_event"]), ("*.COMPLETED", False, ["fields_differ"])],
)
def test_a_paypal_refund_waits_for_a_person_only_if_it_was_lost(
    connect, events, delivered, left_open
):
    books, paypal = connect_paypal(connect, events=[events], objects=["capture"])
    capture = paypal.add_event("PAYMENT.CAPTURE.COMPLETED", "capture", at=AN_HOUR_AGO)
    refund = paypal.add_event("PAYMENT.CAPTURE.REFUNDED", "refund", at=AN_HOUR_AGO + 60)
    paypal.resources[f"/v2/payments/captures/{capture['resource']['id']}"]["status"] = "REFUNDED"
    admit(books, capture, *[refund] * delivered)

    assert [kind for _, kind, _, state in found(books.run()) if state == "open"] == left_open
    assert books.sandbox.record("pay", "capture", capture["resource"]["id"]).status == "REFUNDED"


@pytest.mark.parametrize("approved_at", ["03.200", "05.200"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_completed_paypal_order_outlasts_its_late_approval(connect, approved_at, step):
    books, _ = connect_paypal(connect)
    minute = "2026-01-02T10:00"
    states = [
        ("COMPLETED", "08.100", {"update_time": f"{minute}:03Z"}),
        ("APPROVED", approved_at, {}),
    ]
    for status, second, more in states[::step]:
        event = {"id": status, "event_type": f"CHECKOUT.ORDER.{status}"}
        event |= {"create_time": f"{minute}:{second}Z", "resource_type": "checkout-order"}
        admit(books, event | {"resource": {"id": "O1", "status": status} | more})

    assert books.sandbox.record("pay", "checkout-order", "O1").status == "COMPLETED"


def test_shopify_orders_are_compared_across_two_spellings(connect):
    books, shop = connect(ShopifyDouble, {"provider": "shopify"})
    same, refunded, gone, recent = (shop.add_order(at=AN_HOUR_AGO) for _ in range(4))
    same["cancelledAt"] = iso(AN_HOUR_AGO)
    for order in (same, refunded, gone, recent, shop.add_order(at=NOW - 90 * DAY)):
        books.sandbox.send("pay", shop.webhook(order), type="orders/paid")
    books.sandbox.drain()
    unheard = shop.add_order(at=AN_HOUR_AGO)
    refunded |= {"displayFinancialStatus": "REFUNDED", "updatedAt": iso(AN_HOUR_AGO + 60)}
    recent |= {"displayFinancialStatus": "REFUNDED", "updatedAt": iso()}
    shop.remove(gone)
    shop.throttle(after=3)

    report = books.run()

    assert found(report) == {
        ("records", "fields_differ", refunded["legacyResourceId"], "open"),
        ("records", "missing_at_provider", gone["legacyResourceId"], "open"),
        ("records", "missing_locally", unheard["legacyResourceId"], "open"),
    }
    assert "hidden from this API key" in report["notes"][0]
    record = books.sandbox.record("pay", "order", refunded["legacyResourceId"])
    assert (record.status, record["line_items"]) == ("refunded", [{"title": "Mug"}])


@pytest.mark.parametrize(("name", "kind"), [("paddle", PaddleDouble), ("square", SquareDouble)])
def test_a_preset_needs_only_a_key(connect, name, kind):
    books, double = connect(kind, {"provider": name}, {"public_url": "https://hooks.example"})
    *had, lost = (double.add_event(at=AN_HOUR_AGO) for _ in range(4))
    for event in had:
        assert books.sandbox.send("pay", event).status_code == 200
    double.throttle(after=1)

    assert found(books.run()) == {("events", "missed_event", lost["event_id"], "open")}


def test_any_rest_api_is_compared_by_configuration_alone(connect):
    things = {"path": "/things", "items": "things", "fetch": "/things/{id}"}
    things |= {"paging": {"style": "link_header"}, "fields": ["status", "size"]}
    source = {"provider": "standard-webhooks", "api": {"objects": {"thing": things}}}
    books, double = connect(AnyStyleDouble, source)
    *had, _ = (double.add_thing(at=AN_HOUR_AGO, size=1) for _ in range(4))
    for thing in had:
        event = {"type": "thing.created", "timestamp": thing["created"], "data": thing}
        books.sandbox.send("pay", event)
    books.sandbox.drain()
    had[0]["size"] = 2
    double.remove(had[1])

    assert found(books.run()) == {
        ("records", "fields_differ", "1", "repaired"),
        ("records", "missing_at_provider", "2", "open"),
        ("records", "missing_locally", "4", "open"),
    }


THINGS = {"path": "/things", "items": "things", "fetch": "/things/{id}", "fields": ["status"]}
LAGGING = {
    "paddle": (PaddleDouble, {}, PaddleDouble.add_event),
    "square": (SquareDouble, {}, SquareDouble.add_event),
    "paypal": (
        PayPalDouble,
        {"secrets": ["0EH40505U7160970P"], "api": {"client_id": CLIENT_ID}},
        lambda paypal, at: paypal.add_event("PAYMENT.CAPTURE.COMPLETED", "capture", at=at),
    ),
    "shopify": (ShopifyDouble, {}, ShopifyDouble.add_order),
    "standard-webhooks": (
        AnyStyleDouble,
        {"api": {"objects": {"thing": THINGS | {"paging": {"style": "link_header"}}}}},
        AnyStyleDouble.add_thing,
    ),
}


@pytest.mark.parametrize("name", LAGGING)
def test_what_a_lagging_list_shows_late_is_found_by_the_next_run(connect, name):
    kind, keys, add = LAGGING[name]
    scope = {"events": ["*"]} if name in ("paddle", "square", "paypal") else {}
    config = {"public_url": "https://hooks.example"}
    books, double = connect(kind, {"provider": name, **keys}, config, **scope)
    add(double, at=AN_HOUR_AGO)
    double.lag = DAY
    assert found(books.run()) == set()

    double.lag = 0

    [(_, difference, _, state)] = found(books.run())
    assert (difference, state) == ("missed_event" if scope else "missing_locally", "open")
