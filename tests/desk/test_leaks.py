"""Personal data that has no telltale form, in the places that repeat it."""

import pytest

from hookkeeper import PermanentError
from hookkeeper.testing import Sandbox
from tests.desk.shop import Shop
from tests.support import access

PERSON = {"customer_name": "Sampleton Testwick", "metadata": {"passport": "P-7788"}}
MASKED = {"dashboard": {"mask": ["metadata.passport"]}}


def leaks(site, *paths):
    """Return the pages and API replies in which a viewer can read about PERSON."""
    page, api = access.signed_in(site, "viewer"), access.api(site, "viewer")
    replies = {path: (api if "/api/" in path else page).get(path) for path in paths}
    return [
        path
        for path, reply in replies.items()
        if any(word in reply.raise_for_status().text.lower() for word in ("testwick", "p-7788"))
    ]


def test_lists_mask_a_reason_or_a_reference_that_repeats_its_events_data(make_sandbox):
    shop = Shop(make_sandbox(**MASKED))

    @shop.sandbox.handler("stripe", "invoice.sent")
    def book(event, ctx):
        ctx.ledger.post(event.object["metadata"]["passport"], 1, "eur")

    pk = shop.send("evt_1", "invoice.sent", **PERSON)
    shop.sandbox.drain()
    operator = access.api(shop.sandbox, "operator")
    reply = operator.post(f"/api/v1/events/{pk}/dead-letter", json={"reason": "Testwick rang"})
    run = operator.post("/api/v1/bulk", json={"action": "replay", "filter": {}}).json()
    paths = ["/dead-letters", "/dead-letters/manual", f"/bulk/{run['id']}"]
    paths += ["/api/v1/record-versions/stripe/invoice/in_evt_1"]
    for name in ("events", "ledger", "audit"):
        paths += [f"/{name}", f"/{name}/export", f"/api/v1/{name}"]

    assert reply.json()["reason"] == "••• rang"
    assert leaks(shop.sandbox, *paths) == []


def test_an_error_that_quotes_the_record_is_masked_wherever_it_shows(small_shop):
    @small_shop.sandbox.handler("stripe", "invoice.sent")
    def complain(event, ctx):
        raise PermanentError(f"No account.\n{ctx.record['customer_name']}")

    small_shop.send("evt_new", "invoice.updated", of={"id": "in_1"}, **PERSON)
    pk = small_shop.send("evt_old", "invoice.sent", of={"id": "in_1"}, created=1_700_000_000)
    small_shop.sandbox.drain()
    event = access.api(small_shop.sandbox).get(f"/api/v1/events/{pk}").json()

    assert event["attempts"][0]["error"] == "No account.\n•••"
    assert leaks(small_shop.sandbox, f"/events/{pk}", f"/dead-letters/{event['cause']}") == []


@pytest.mark.parametrize("q", ["customer_name:Sampleton Testwick", "passport:P-7788", "P-7788"])
def test_a_bulk_action_does_not_repeat_the_search_that_chose_its_events(closing, q):
    shop = Shop(closing(Sandbox(**MASKED)))
    shop.send("evt_1", **PERSON)
    shop.sandbox.drain()
    operator = access.api(shop.sandbox, "operator")

    run = operator.post("/api/v1/bulk", json={"action": "replay", "filter": {"q": q}}).json()
    operator.post(f"/api/v1/bulk/{run['id']}/start").raise_for_status()

    assert run["total"] == 1
    assert leaks(shop.sandbox, "/bulk", "/api/v1/bulk", "/audit") == []


def test_searching_the_audit_log_cannot_spell_out_what_is_masked(shop):
    operator, viewer = (access.api(shop.sandbox, role) for role in ("operator", "viewer"))
    for pk in shop.fail(3):
        reason = {"reason": "Asked by customer-12@example.com"}
        operator.post(f"/api/v1/events/{pk}/discard", json=reason).raise_for_status()

    def search(q):
        return viewer.get("/api/v1/audit", params={"q": q, "limit": 1}).json()

    assert search("by customer-1") == search("by customer-9") == {"items": [], "next": None}
    assert [entry["target"] for entry in search("ASKED")["items"]] == ["evt_2"]
