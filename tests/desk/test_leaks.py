"""Personal data that has no telltale form, in the places that repeat it."""

import html
import re

import pytest

from hookkeeper import PermanentError
from hookkeeper.dashboard.veil import WITHHELD
from hookkeeper.testing import Sandbox
from tests.desk.shop import Shop
from tests.support import access

PERSON = {"customer_name": "Sampleton Testwick", "metadata": {"passport": "P-7788"}}
MASKED = {"dashboard": {"mask": ["metadata.passport"]}}


def leaks(site, *paths, role="viewer"):
    """Return the pages and API replies in which the role can read about PERSON."""
    page, api = access.signed_in(site, role), access.api(site, role)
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
    assert leaks(shop.sandbox, *paths, role="admin") == []


def test_what_people_type_can_name_anyone_so_only_operators_read_it(small_shop):
    site, said = small_shop.sandbox, "Testwick rang"
    first, *others = small_shop.fail(3)
    operator = access.api(site, "operator")
    cause = operator.get(f"/api/v1/events/{first}").json()["cause"]
    operator.patch(f"/api/v1/failure-groups/{cause}", json={"note": said})
    operator.post(f"/api/v1/events/{first}/dead-letter", json={"reason": said})
    operator.post("/api/v1/bulk", json={"action": "discard", "filter": {}, "ids": others})
    operator.post("/api/v1/bulk/1/start", json={"reason": said})
    site.drain()
    paths = ["/events", f"/events/{first}", f"/events/{others[0]}", "/audit", "/bulk/1"]
    paths += [f"/api/v1{path}" for path in [*paths, "/bulk", "/audit/csv"]]
    paths += ["/dead-letters", "/dead-letters/manual", f"/dead-letters/{cause}", "/audit/export"]

    assert leaks(site, *paths) == []
    assert leaks(site, *paths, role="admin") == paths
    viewer = access.api(site, "viewer")
    assert viewer.get("/api/v1/bulk/1").json()["reason"] == WITHHELD
    assert viewer.get("/api/v1/audit?q=testwick").json()["items"] == []


def test_no_link_gives_away_an_id_that_is_an_email_and_every_record_link_works(
    closing, stripe_double
):
    keys = {"provider": "stripe", "api_key": stripe_double.api_key, "api_base": stripe_double.url}
    shop = Shop(closing(Sandbox(sources={"stripe": keys})))
    objects = [("invoice", "testwick@example.com"), ("a/b", "c/d"), ("..", "."), ("a", "/b//?#")]
    for number, (type, id) in enumerate(objects):
        shop.send(f"evt_{number}", of={"object": type, "id": id}, created=1_700_000_000)
        shop.send(f"evt_{number}_later", of={"object": type, "id": id})
        shop.sandbox.drain()
    access.signed_in(shop.sandbox, "operator").post("/records/1").raise_for_status()
    viewer = access.signed_in(shop.sandbox, "viewer")

    pages, paths = {}, ["/records", "/events", "/audit"]
    for path in paths:
        pages[path] = viewer.get(path).raise_for_status().text
        linked = re.findall(r'href="(/records/.*?|/events/\d+|/events\?record=\d+)"', pages[path])
        paths += set(map(html.unescape, linked)) - set(paths)

    assert {*(f"/records/{n}" for n in range(1, 5)), "/events?record=1"} <= pages.keys()
    assert "evt_0_later" in pages["/events?record=1"]
    assert [path for path, text in pages.items() if "testwick" in text] == []


@pytest.mark.parametrize("path", ["/records", "/api/v1/records", "/api/v1/record-versions"])
def test_a_record_is_found_by_a_type_and_an_id_that_have_slashes(small_shop, path):
    small_shop.send("evt_1", of={"object": "a/b", "id": "c/d"})
    small_shop.sandbox.drain()
    client = (access.api if "/api/" in path else access.signed_in)(small_shop.sandbox, "viewer")

    assert "c/d" in client.get(f"{path}/stripe/a/b/c/d").raise_for_status().text
    assert client.get(f"{path}/stripe/a/b/c").status_code == 404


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
    operator = access.api(shop.sandbox, "operator")
    for pk in shop.fail(3):
        reason = {"reason": "Asked by customer-12@example.com"}
        operator.post(f"/api/v1/events/{pk}/discard", json=reason).raise_for_status()

    def search(q):
        return operator.get("/api/v1/audit", params={"q": q, "limit": 1}).json()

    assert search("by customer-1") == search("by customer-9") == {"items": [], "next": None}
    assert [entry["target"] for entry in search("ASKED")["items"]] == ["evt_2"]


def test_a_records_history_masks_a_name_from_past_what_it_compares(small_shop):
    lines = [*[{}] * 2000, PERSON]
    small_shop.send("evt_1", of={"id": "in_1"}, created=1, memo="For Testwick", lines=lines)
    small_shop.send("evt_2", of={"id": "in_1"}, created=2, memo="For nobody")
    small_shop.sandbox.drain()

    paths = ["/events/1", "/records/1", "/api/v1/record-versions/stripe/invoice/in_1"]
    assert leaks(small_shop.sandbox, *paths) == []
