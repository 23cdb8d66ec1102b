"""A captured delivery from a sender that does not sign its ids cannot act twice."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zlib import crc32

import pytest

from tests.providers.support import changed, identities
from tests.receiver.conftest import SOURCES
from tests.receiver.support import deliver, new_id, signed, stored

UNSIGNED_ID = {"provider": "hmac", "signature_header": "x-sig", "event_id": "header:x-id"}


def with_same_crc(body, original):
    """Return the body with trailing whitespace that gives it the original's CRC-32."""
    padded = body + b" " * 64
    basis = []  # CRC-32 is linear, so this solves for which spaces to turn into tabs.
    for position in range(64):
        flipped = bytearray(padded)
        flipped[len(body) + position] = ord("\t")
        effect, tabs = crc32(flipped) ^ crc32(padded), 1 << position
        for known, its_tabs in basis:
            if effect ^ known < effect:
                effect, tabs = effect ^ known, tabs ^ its_tabs
        basis += [(effect, tabs)] if effect else []
    wanted, tabs = crc32(original) ^ crc32(padded), 0
    for known, its_tabs in basis:
        if wanted ^ known < wanted:
            wanted, tabs = wanted ^ known, tabs ^ its_tabs
    return body + bytes(b" \t"[tabs >> position & 1] for position in range(64))


def under_a_new_id(name, request, old, new):
    body = request.body.replace(old.encode(), new.encode())
    if name == "paypal":
        return replace(request, body=with_same_crc(body, request.body))
    if name == "mailgun":
        return replace(request, body=body)
    return replace(request, headers={k: v.replace(old, new) for k, v in request.headers.items()})


def id_of(site, name, request):
    return identities(site.settings.sources[name].sender, request)[0].event_id


@pytest.mark.parametrize("name", ["github", "shopify", "linear", "mailgun", "paypal"])
def test_a_captured_delivery_under_a_new_id_is_acknowledged_and_held(site, name):
    request = signed(site, name, event_id=(event_id := new_id()))
    replay = under_a_new_id(name, request, event_id, new_id())

    assert [deliver(site, r) for r in (request, replay, replay, request)] == [200] * 4
    assert stored(site, id_of(site, name, request))[0] == "recorded"
    state, reason, _ = stored(site, id_of(site, name, replay))
    assert state == "held"
    assert "possible replay" in reason
    assert event_id in reason


def test_of_racing_copies_under_different_ids_only_one_acts(site):
    request, ids = signed(site, "github"), [new_id() for _ in range(16)]

    with ThreadPoolExecutor(16) as pool:
        copies = [changed(request, x_github_delivery=event_id) for event_id in ids]
        assert set(pool.map(lambda copy: deliver(site, copy), copies)) == {200}
    assert sorted(stored(site, event_id)[0] for event_id in ids) == ["held"] * 15 + ["recorded"]


def test_a_retrys_new_token_is_bound_too(site):
    body = json.loads(signed(site, "mailgun", event_id=(event_id := new_id())).body)
    first, retry = signed(site, "mailgun", body), signed(site, "mailgun", body)
    replay = under_a_new_id("mailgun", retry, event_id, new_id())

    assert [deliver(site, request) for request in (first, retry, replay)] == [200] * 3
    assert stored(site, id_of(site, "mailgun", replay))[0] == "held"


def test_twilios_fields_cannot_be_divided_anew(site):
    request = signed(site, "twilio", event_id=new_id())
    replay = replace(request, body=request.body.replace(b"MessageSid=e", b"MessageSide="))

    assert [deliver(site, request), deliver(site, replay)] == [200, 200]
    assert stored(site, id_of(site, "twilio", replay))[0] == "held"


def test_twilios_signed_text_cannot_move_between_the_url_and_the_body(site):
    body = f"AccountSid=AC1&MessageSid={new_id()}&MessageStatus=sent".encode()
    request = signed(site, "twilio", body, query="?shop=1")
    rest = body.removeprefix(b"AccountSid=AC1&").replace(b"=sent", b"=se&n=t")
    replay = replace(request, url=f"{request.url}AccountSidAC1", body=rest)

    assert [deliver(site, request), deliver(site, replay)] == [200, 200]
    assert stored(site, id_of(site, "twilio", replay))[0] == "held"


@pytest.fixture
def shop(make_sandbox):
    sources = {name: SOURCES[name] for name in ("github", "shopify")}
    lenient = SOURCES["github"] | {"hold_replays": False}
    return make_sandbox(sources=sources | {"lenient": lenient, "generic": UNSIGNED_ID})


def state_after(sandbox, source, body, type):
    event_id = new_id()
    assert sandbox.send(source, body, type=type, event_id=event_id).status_code == 200
    return sandbox.event(event_id).state


def test_shopify_may_send_one_body_under_each_topic_but_only_while_it_is_retrying(shop):
    order = {"id": 1, "updated_at": "2027-01-04T16:00:00Z"}
    topics = ["orders/create", "orders/paid", "orders/updated", "orders/paid", "orders/delete"]

    states = [state_after(shop, "shopify", order, topic) for topic in topics]
    assert states == ["pending", "pending", "pending", "held", "held"]
    shop.advance(5 * 3600)
    assert state_after(shop, "shopify", order, "orders/cancelled") == "held"


UNPAID_ORDER = {
    "admin_graphql_api_id": "gid://shopify/Order/1",
    "updated_at": "2027-01-04T16:00:00Z",
    "financial_status": "pending",
    "fulfillment_status": None,
    "cancelled_at": None,
}


def test_a_shopify_body_passes_again_only_under_a_topic_that_it_bears_out(shop):
    cases = [
        ("orders/paid", {}, "held"),
        ("orders/paid", {"financial_status": "partially_paid"}, "held"),
        ("orders/paid", {"financial_status": "paid"}, "pending"),
        ("orders/fulfilled", {"fulfillment_status": "partial"}, "held"),
        ("orders/fulfilled", {"fulfillment_status": "fulfilled"}, "pending"),
        ("orders/partially_fulfilled", {}, "held"),
        ("orders/partially_fulfilled", {"fulfillment_status": "partial"}, "pending"),
        ("orders/cancelled", {}, "held"),
        ("orders/cancelled", {"cancelled_at": "2027-01-04T16:00:00Z"}, "pending"),
        ("orders/create", {}, "pending"),
        *[(topic, {}, "held") for topic in ("refunds/create", "checkouts/create", "shop/redact")],
        ("app/uninstalled", {"admin_graphql_api_id": None}, "held"),
    ]
    for id, (topic, fields, state) in enumerate(cases):
        order = UNPAID_ORDER | fields | {"id": id}
        assert state_after(shop, "shopify", order, "orders/updated") == "pending"
        assert state_after(shop, "shopify", order, topic) == state, (topic, fields)
    assert state_after(shop, "shopify", UNPAID_ORDER, "orders/paid") == "pending"  # A new body.


def test_bodies_that_are_always_the_same_are_not_held_in_bulk(shop):
    for _ in range(3):
        assert state_after(shop, "shopify", {"id": 1}, "products/update") == "pending"
        assert state_after(shop, "lenient", {"n": 1}, "push") == "pending"


@pytest.mark.parametrize("source", ["github", "generic"])
def test_a_possible_replay_acts_only_once_it_is_released(shop, source):
    acted = []
    shop.handler(source, "*")(lambda event, ctx: acted.append(event.event_id))
    for event_id, type in (("first", "push"), ("second", "delete")):
        shop.send(source, {"n": 1}, type=type, event_id=event_id)

    shop.drain()
    assert acted == ["first"]
    assert shop.act("release", "second") is None
    shop.drain()
    assert acted == ["first", "second"]
