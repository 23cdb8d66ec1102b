"""A page's work is bounded by what it reads, so these count bytes and not time."""

import pytest

from hookkeeper import PermanentError
from hookkeeper.operations import payloads
from hookkeeper.operations.payloads import LARGE_BYTES
from hookkeeper.store import events
from tests.support import access


@pytest.fixture
def bytes_loaded(monkeypatch):
    sizes, load = [], events.load

    def watched(event_pks):
        loaded = load(event_pks)
        sizes.extend(len(item.body) for item in loaded.values())
        return loaded

    monkeypatch.setattr(events, "load", watched)
    return sizes


def test_a_large_event_shows_its_start_and_gives_away_no_name_from_the_rest(shop, bytes_loaded):
    @shop.sandbox.handler("stripe", "invoice.sent")
    def complain(event, ctx):
        ctx.ledger.post("Testwick's order", 1, "eur")
        raise PermanentError("No account.\nTestwick")

    fields = {"memo": "For Testwick", "filler": "é" * LARGE_BYTES, "customer_name": "Testwick"}
    fields["customer_email"] = "customer-12@example.com"
    pk = shop.send("evt_1", "invoice.sent", created=1_700_000_000, of={"id": "in_1"}, **fields)
    shop.send("evt_2", "invoice.updated", of={"id": "in_1"}, **fields)
    shop.sandbox.drain()
    page, api = access.signed_in(shop.sandbox, "operator"), access.api(shop.sandbox, "operator")
    bytes_loaded.clear()

    event = api.get(f"/api/v1/events/{pk}").json()
    paths = [f"/events/{pk}", "/records/stripe/invoice/in_1", "/ledger", "/events"]
    replies = [page.get(path) for path in [*paths, f"/dead-letters/{event['cause']}"]]
    replies += [page.get("/events?q=customer-12@example.com")]
    replies += [api.get(f"/api/v1{path}") for path in paths]

    assert bytes_loaded == []
    assert [r.url for r in replies if "Testwick" in r.raise_for_status().text] == []
    assert event["payload"]["data"]["object"]["amount"] == 4900
    assert (event["payload_is_cut"], event["superseded"]) == (True, True)
    assert page.post(f"/events/{pk}/reveal").text.count("Testwick") > 2
    whole = api.get("/api/v1/records/stripe/invoice/in_1?reveal=true").json()
    assert whole["data"]["customer_name"] == "Testwick"


def test_lists_of_heavy_events_come_in_shorter_pages_that_leave_nothing_out(
    small_shop, bytes_loaded
):
    @small_shop.sandbox.handler("stripe", "invoice.sent")
    def book(event, ctx):
        ctx.ledger.post(f"order {event.id}", 1, "eur")

    for n in range(7):
        filler = "a" * (LARGE_BYTES // 4)
        small_shop.send(f"evt_{n}", "invoice.sent", created=n + 1, of={"id": "in_1"}, text=filler)
    small_shop.sandbox.drain()
    viewer = access.api(small_shop.sandbox, "viewer")

    for path in ("/api/v1/ledger", "/api/v1/record-versions/stripe/invoice/in_1"):
        items, page = [], {"next": ""}
        while page["next"] is not None:
            bytes_loaded.clear()
            page = viewer.get(path, params={"cursor": page["next"]}).json()
            items += page["items"]
            assert sum(bytes_loaded) <= LARGE_BYTES
        assert len(items) == 7


def test_a_preview_of_heavy_events_is_counted_by_a_worker(small_shop, bytes_loaded):
    for n in range(3):
        small_shop.send(f"evt_{n}", created=n + 1, of={"id": "in_1"}, text="a" * LARGE_BYTES)
    small_shop.sandbox.drain()
    operator = access.api(small_shop.sandbox, "operator")
    bytes_loaded.clear()

    begun = operator.post("/api/v1/bulk", json={"action": "replay", "filter": {}}).json()

    assert (begun["state"], bytes_loaded) == ("counting", [])
    small_shop.sandbox.drain()
    counted = operator.get("/api/v1/bulk/1").json()
    assert (counted["state"], counted["total"], counted["superseded"]) == ("ready", 3, 2)


def test_payloads_are_loaded_a_few_megabytes_at_a_time(small_shop, monkeypatch):
    pks = [small_shop.send(f"evt_{n}", text="a" * 10_000) for n in range(5)]
    monkeypatch.setattr(events, "BATCH_BYTES", 25_000)

    with small_shop.app.app_context():
        assert [len(batch) for batch in payloads.batches(pks)] == [2, 2, 1]


def test_a_change_past_what_is_compared_does_not_read_as_no_change(small_shop):
    for n in (1, 2):
        lines = [0.5] * 2000 + [n]
        small_shop.send(f"evt_{n}", created=n, of={"id": "in_1"}, lines=lines)
    small_shop.sandbox.drain()

    page = access.signed_in(small_shop.sandbox).get("/records/stripe/invoice/in_1").text
    reply = access.api(small_shop.sandbox).get("/api/v1/record-versions/stripe/invoice/in_1")

    assert ("It changed nothing" in page, "may have changed something" in page) == (False, True)
    newest = reply.json()["items"][0]
    assert (newest["changes"], newest["changes_are_cut"]) == ([], True)
