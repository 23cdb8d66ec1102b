import random
from datetime import UTC

import pytest

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.operations import event_filter, search
from hookkeeper.operations.event_filter import Count, EventFilter
from hookkeeper.store import browsing, event_lists, event_order, terms
from hookkeeper.store.groups import Choice
from hookkeeper.testing import stripe_event
from tests.support import access


@pytest.fixture(params=["few groups", "many groups"])
def either_way(request, monkeypatch):
    if request.param == "many groups":
        monkeypatch.setattr(event_order, "MANY_GROUPS", 1)
        monkeypatch.setattr(event_order, "_NEAREST", 9)


def test_an_events_neighbours_are_the_next_in_its_state_however_far_away(shop, either_way):
    dead = []
    for number in range(24):
        pk = shop.send(f"evt_{number}", "invoice.paid" if number in (0, 1, 14) else "invoice.sent")
        dead += [pk] * (number in (0, 1, 14))
    shop.sandbox.drain()

    with shop.app.app_context():
        rows = sorted(event_lists.rows(dead).values())
        places = [event_order.Position(row.received_at, row.id) for row in rows]
        found = [event_order.neighbours(Choice(state=["dead"]), here) for here in places]

    assert found == [(dead[1], None), (dead[2], dead[0]), (None, dead[1])]


def test_every_filter_pages_through_exactly_its_events_and_counts_them(shop, either_way):
    chance, start = random.Random(1), clock.now()
    for number in range(60):
        shop.send(f"evt_{number}", chance.choice(["invoice.paid", "invoice.sent", "charge.failed"]))
        shop.sandbox.advance(chance.choice([0, 100]))
        if number == 45:
            shop.sandbox.drain()
    with shop.app.app_context():
        everything = sorted(event_lists.rows(range(100)).values(), key=lambda row: -row.id)
        for states in [(), ("dead",), ("recorded", "pending"), ("held",)]:
            for type, since, until in [("", None, None), ("invoice.*", start + 550, start + 2550)]:
                events = EventFilter(states=states, type=type, since=since, until=until)
                in_any_state = [
                    row
                    for row in everything
                    if not type
                    or (row.type.startswith("invoice") and since <= row.received_at < until)
                ]
                pages = [events.page(7)]
                while pages[-1].next:
                    pages.append(events.page(7, pages[-1].next))

                expected = [row for row in in_any_state if not states or row.state in states]
                assert [row for page in pages for row in page.rows] == expected
                dead = sum(row.state == "dead" for row in in_any_state)
                assert events.counts()["dead"] == Count(dead)


def test_a_common_term_pages_through_every_segment(shop, monkeypatch):
    monkeypatch.setattr(terms, "SEGMENT_EVENTS", 2)
    monkeypatch.setattr(search, "_FEW", 3)
    monkeypatch.setattr(event_filter, "_CHUNK", 4)
    for number in range(14):
        shop.send(f"evt_{number}", "invoice.sent" if number % 3 else "invoice.paid", price="pr_1")
    shop.sandbox.drain()

    assert shop.find("pr_1") == [f"evt_{number}" for number in reversed(range(14))]
    assert shop.find("pr_1", state="dead") == ["evt_12", "evt_9", "evt_6", "evt_3", "evt_0"]


def test_one_box_finds_ids_emails_and_references_however_they_are_typed(shop, monkeypatch):
    monkeypatch.setattr(terms, "SEGMENT_EVENTS", 2)
    lines = {"data": [{"price": "price_9Xy"}]}
    shop.send("evt_Ab1", customer_email="Customer-12@example.com", metadata={"order": "Box 77"})
    shop.send("evt_2", lines=lines, metadata={"cart": 90210}, description="Order #A-1042")
    for number in range(3, 9):
        shop.send(f"evt_{number}")
    assert shop.find("evt_Ab1") == ["evt_Ab1"], "found before a worker has indexed it"
    shop.sandbox.drain()

    for typed in ["EVT_ab1", " in_evt_ab1\u00a0", "<customer-12@EXAMPLE.com>", "box  77\u200b"]:
        assert shop.find(typed) == ["evt_Ab1"], typed
    for typed in ["price_9xy", "#90210", "a-1042"]:
        assert shop.find(typed) == ["evt_2"], typed
    for column in ['"evt_8"\r\n90210\r\nBox 77\r\n', "evt_8, 90210, box 77"]:
        assert shop.find(column) == ["evt_8", "evt_2", "evt_Ab1"]
    assert shop.find("evt_8 evt_3") == ["evt_8", "evt_3"]
    assert shop.find("evt_8", state="done") == shop.find("%") == shop.find(",") == []


def test_an_email_finds_its_customers_events_that_do_not_carry_it(shop):
    shop.send("evt_1", "customer.created", of={"id": "cus_1"}, email="customer-1@example.com")
    shop.send("evt_2", "charge.succeeded", of={"id": "ch_1"}, customer="cus_1")
    shop.send("evt_3", "refund.created", of={"id": "re_1"}, charge="ch_1")
    shop.send("evt_4", customer="cus_2", footer="Write to help@example.com")
    shop.send("evt_5", customer="cus_2")
    shop.sandbox.drain()

    assert shop.find("customer-1@example.com") == ["evt_3", "evt_2", "evt_1"]
    assert shop.find("help@example.com") == ["evt_4"]


def test_a_field_search_tries_every_place_where_its_path_can_start(small_shop):
    small_shop.send("evt_0", plan={"seats": 1}, kind="plan", lines=[{"plan": {"seats": 2**70}}])
    small_shop.send("evt_1", seats=1, tags=["a", "b"])

    assert small_shop.find("plan.seats:1") == small_shop.find(f"plan.seats:{2**70}") == ["evt_0"]
    assert (small_shop.find("tags.1:b"), small_shop.find("tags.0:b")) == (["evt_1"], [])


def test_a_field_search_stays_within_the_filters_and_says_how_far_it_looked(shop, monkeypatch):
    monkeypatch.setattr(event_filter, "LOOK_AT", 3)
    shop.send("evt_0", lines=[{"plan": {"nickname": "Größe L"}}], paid=True, rate=1.1)
    shop.send("evt_1", "invoice.sent", paid=True)
    for number in range(2, 6):
        shop.send(f"evt_{number}", paid=False)

    assert shop.find("lines.plan.nickname: größe l") == shop.find("lines[0].plan.nickname:Größe L")
    assert shop.find("nickname:größe l") == shop.find("rate:1.10") == ["evt_0"]
    assert shop.find("data.object.paid:true", type="invoice.sent") == ["evt_1"]
    with shop.app.app_context():
        page = EventFilter(q="paid:true").page(50)
        assert (page.rows, page.looked_back_to) == ([], event_lists.rows([4])[4].received_at)
        assert EventFilter(q="paid:true").counts() is None


def test_an_id_with_a_colon_is_not_taken_for_a_field_search(small_shop):
    small_shop.send("SM1:delivered")

    assert small_shop.find("SM1:delivered") == ["SM1:delivered"]


def test_a_period_of_failure_finds_each_event_once_whatever_became_of_it(shop):
    shop.fail(3)
    shop.sandbox.advance(7200)
    for _ in range(2):
        shop.sandbox.act("replay", "evt_1")
        shop.sandbox.drain()
    shop.broken = False
    shop.sandbox.act("replay", "evt_1")
    shop.sandbox.drain()

    assert shop.find(by="failure", **{"from": "1h"}) == ["evt_1"]
    assert shop.find("evt_1 evt_2", by="failure", **{"from": "1h"}) == ["evt_1"]
    assert len(shop.find(by="failure", to="1h")) == 3


def test_a_count_that_would_take_a_scan_says_that_it_is_only_a_floor(shop, monkeypatch, either_way):
    monkeypatch.setattr(event_filter, "COUNT_UP_TO", 2)
    shop.fail(4)
    with shop.app.app_context():
        assert EventFilter(since=1).counts()["dead"] == Count(2, exact=False)
        assert EventFilter().counts()["dead"] == Count(4)


def test_a_huge_payload_adds_a_bounded_number_of_terms_and_keeps_the_shallow_ones(small_shop):
    items = [{"id": f"il_{n}", "metadata": {"a": f"x{n}", "b": f"y{n}"}} for n in range(3000)]
    event = stripe_event("invoice.sent", {"lines": items, "id": "in_1", "customer": "cus_7"})
    small_shop.sandbox.send("stripe", event)
    small_shop.sandbox.drain()

    assert small_shop.find("cus_7") == [event["id"]]
    with small_shop.app.app_context():
        assert terms.sql.run("SELECT count(*) FROM terms")[0][0] <= 202


@pytest.mark.parametrize(
    ("query", "cursor", "complaint"),
    [
        ({"state": "daed"}, None, "no state 'daed'"),
        ({"from": "soonish"}, None, "Cannot read"),
        ({"q": ",".join(map(str, range(501)))}, None, "up to 500"),
        ({}, "nan_1", "cursor"),
        ({}, "1_99999999999999999999", "cursor"),
    ],
)
def test_a_query_that_cannot_be_meant_is_explained(small_shop, query, cursor, complaint):
    with small_shop.app.app_context(), pytest.raises(UserError, match=complaint):
        EventFilter.parse(query, UTC).page(10, cursor)


def test_records_are_paged_in_order_across_their_types_and_sources(make_sandbox):
    site = make_sandbox(sources={name: {"provider": "stripe"} for name in "ab"})
    sent = [("ab"[n % 2], "invoice" if n % 3 else "charge", f"id_{n}") for n in range(9)]
    for source, type, id in sent:
        site.send(source, stripe_event(f"{type}.updated", {"id": id}))
        site.drain()

    for source, type in [("a", ""), ("", "invoice"), ("b", "invoice"), ("c", "")]:
        with site.app.app_context():
            first = browsing.records(2, None, source=source, type=type)
            rest = browsing.records(9, first.next, source=source, type=type) if first.next else None
        found = [record.object_id for record in (*first.rows, *(rest.rows if rest else ()))]
        assert found == [id for s, t, id in sent[::-1] if source in ("", s) and type in ("", t)]


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (["gift"], "gift"),
        ([7], "7"),
        ("Example Ltd.", "Example Ltd."),
        ("Example Ltd.", '"example ltd."'),
        ("Seats (2)", "Seats (2)"),
        ("#1001", "1001"),
        (1001, "#1001"),
        ("ann@example.com", "mailto:ann@example.com"),
    ],
)
def test_a_field_search_finds_a_value_however_it_is_wrapped(small_shop, stored, typed):
    small_shop.send("evt_1", label=stored)

    assert (
        small_shop.find(f"label:{typed}") == small_shop.find(f"object.label:{typed}") == ["evt_1"]
    )


def test_a_field_search_reads_the_events_of_a_source_that_has_been_removed(small_shop):
    small_shop.send("evt_1", plan={"seats": 2})
    del small_shop.sandbox.settings.sources["stripe"]

    assert small_shop.find("plan.seats:2") == ["evt_1"]


def test_a_field_search_gets_past_a_payload_that_is_too_deep(small_shop):
    small_shop.send("evt_1", plan={"seats": [2, 3]})
    for depth in (500, 900, 5000):
        small_shop.sandbox.send("stripe", b'{"plan":{"seats":%s}}' % (b"[" * depth + b"]" * depth))

    assert small_shop.find("plan.seats:2") == ["evt_1"]


def test_a_search_that_finds_some_events_says_if_others_wait_to_be_indexed(small_shop):
    small_shop.send("evt_1", customer="cus_1")
    small_shop.sandbox.drain()
    viewer = access.signed_in(small_shop.sandbox, "viewer")
    assert "to be indexed" not in viewer.get("/events?q=cus_1").text

    small_shop.send("evt_2", customer="cus_1")
    small_shop.sandbox.advance(60)

    assert "to be indexed" in viewer.get("/events?q=cus_1").text


@pytest.mark.parametrize("path", ["metadata.order", "additionalData.metadata.order"])
def test_a_field_search_finds_a_key_that_has_dots_as_adyens_do(small_shop, path):
    small_shop.send("evt_1", additionalData={"metadata.order": "7"})
    small_shop.send("evt_2", additionalData={"metadata.order": "8", "other.order": "7"})

    assert small_shop.find(f"{path}:7") == ["evt_1"]
