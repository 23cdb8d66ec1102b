import json
import threading
import time
from email.utils import formatdate

import pytest
import standardwebhooks
import stripe

from hookkeeper import clock
from hookkeeper.operations import lanes
from hookkeeper.testing import SECRET, stripe_event
from tests.support.destination import Application
from tests.support.events import outcomes, paid


@pytest.fixture
def shop(closing):
    return closing(Application())


@pytest.fixture
def forwarding(make_sandbox, shop):
    def make(config=None, **keys):
        return make_sandbox(destinations={"shop": shop.destination(**keys)}, **config or {})

    return make


def send_paid(sandbox, count):
    for number in range(count):
        sandbox.send("stripe", paid(number))
    sandbox.drain()


def states(sandbox, count):
    return [sandbox.event(f"evt_{number}").state for number in range(count)]


def test_the_original_bytes_arrive_signed_per_standard_webhooks(forwarding, shop):
    sandbox = forwarding(events=["invoice.*"])
    body = json.dumps(paid(1, note="\x1b é"), indent=3).encode()
    sandbox.send("stripe", body, headers={"Content-Type": "text/x-odd", "Cookie": "a=b"})
    sandbox.send("stripe", stripe_event("charge.failed", {}))
    sandbox.drain()

    [got] = shop.received
    standardwebhooks.Webhook(SECRET).verify(got.body, dict(got.headers))
    assert (got.body, got.headers["content-type"]) == (body, "text/x-odd")
    told = [got.headers[f"hookkeeper-{name}"] for name in ("source", "event-type", "stale")]
    assert told == ["stripe", "invoice.paid", "false"]
    assert "cookie" not in got.headers
    assert "stripe-signature" not in got.headers


def test_an_existing_stripe_endpoint_works_unchanged(forwarding, shop):
    sandbox = forwarding(sign_as="stripe", secret="whsec_old")
    send_paid(sandbox, 1)

    [got] = shop.received
    event = stripe.Webhook.construct_event(got.body, got.headers["Stripe-Signature"], "whsec_old")
    assert event.id == "evt_0"


def test_a_github_endpoint_gets_its_own_headers_and_id(forwarding, shop):
    config = {"sources": {"github": {"provider": "github"}}}
    sandbox = forwarding(config, sources=["github"], sign_as="github", secret="old")
    sandbox.send("github", {"action": "opened"}, event_id="d-1", type="issues")
    sandbox.drain()

    headers = shop.received[0].headers
    assert (headers["X-GitHub-Delivery"], headers["X-GitHub-Event"]) == ("d-1", "issues")
    assert headers["X-Hub-Signature-256"].startswith("sha256=")


def test_the_id_and_key_stay_the_same_across_retries_and_replays(forwarding, shop):
    sandbox = forwarding()
    shop.answer = lambda got: (500, {}, b"busy \xff\x00") if len(shop.received) == 1 else 204
    send_paid(sandbox, 1)
    sandbox.drain(retries=True)
    sandbox.act("replay", "evt_0", again=True)
    sandbox.drain()

    keys = [
        got.headers[name] for got in shop.received for name in ("webhook-id", "idempotency-key")
    ]
    assert keys == [keys[0]] * 6
    first = sandbox.event("evt_0").attempts[0]
    assert (first.status, first.reply, first.duration > 0) == (500, "busy \ufffd\ufffd", True)


def test_only_410_413_and_422_are_permanent_and_no_redirect_is_followed(forwarding, shop):
    sandbox, codes = forwarding(), [410, 413, 422, 307, 400, 401, 404, 429, 500]
    shop.answer = lambda got: (codes[int(got.headers["hookkeeper-event-id"][4:])], MOVED, b"")
    send_paid(sandbox, len(codes))

    assert states(sandbox, len(codes)) == ["dead"] * 3 + ["retrying"] * 6
    assert {got.path for got in shop.received} == {"/webhooks"}


MOVED = {"Location": "/elsewhere"}


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(forwarding, shop, as_date):
    sandbox = forwarding()
    wait = formatdate(clock.now() + 600, usegmt=True) if as_date else "600"
    shop.answer = lambda got: (429, {"Retry-After": wait}, b"")
    send_paid(sandbox, 1)

    for seconds, attempts in [(500, 1), (101, 2)]:
        sandbox.advance(seconds)
        shop.answer = lambda got: 200
        sandbox.drain()
        assert len(shop.received) == attempts


def test_time_and_reply_size_are_bounded(forwarding, shop):
    sandbox = forwarding(timeout_seconds=1)
    over = threading.Event()
    huge = (200, {"Content-Length": 10**10}, b"x" * 10**6)

    def answer(got):
        if got.headers["hookkeeper-event-id"] == "evt_0":
            over.wait(30)
        return huge

    shop.answer = answer
    send_paid(sandbox, 2)
    over.set()

    assert sandbox.event("evt_0").attempts[0].error_class == "Timeout"
    assert sandbox.event("evt_1").attempts[0].reply == "x" * 2048
    assert states(sandbox, 2) == ["retrying", "done"]


def test_a_refused_connection_is_retried_and_does_not_reveal_the_url(forwarding, deaf_port):
    sandbox = forwarding(url=f"http://127.0.0.1:{deaf_port}/hook?token=hush")
    send_paid(sandbox, 1)

    [attempt] = sandbox.event("evt_0").attempts
    assert "Cannot connect" in attempt.error
    assert "hush" not in f"{attempt.error}{attempt.traceback}"


def test_concurrency_is_reached_but_not_exceeded_and_connections_are_reused(forwarding, shop):
    sandbox, together = forwarding(concurrency=3), threading.Barrier(3, timeout=10)
    shop.answer = lambda got: together.wait() * 0 + 200
    send_paid(sandbox, 12)

    assert states(sandbox, 12) == ["done"] * 12
    assert len({got.port for got in shop.received}) == 3


def test_events_about_one_object_are_sent_one_at_a_time_and_marked_if_stale(forwarding, shop):
    sandbox, busy = forwarding(), threading.Lock()

    def answer(got):
        if not busy.acquire(blocking=False):
            return 422
        time.sleep(0.02)
        busy.release()
        return 200

    shop.answer = answer
    for number, at in enumerate([2, 3, 1]):
        sandbox.send("stripe", paid(number, invoice=9, created=at))
    sandbox.drain()

    assert states(sandbox, 3) == ["done"] * 3
    assert [got.headers["hookkeeper-stale"] for got in shop.received] == ["true", "false", "true"]


def test_the_rate_limit_spaces_attempts_out(forwarding, shop):
    sandbox = forwarding(rate_per_second=0.01)
    send_paid(sandbox, 3)
    assert len(shop.received) == 1

    sandbox.advance(100)
    sandbox.drain()
    assert len(shop.received) == 2


def test_an_open_circuit_sends_one_probe_at_a_time_and_uses_no_retries(forwarding, shop):
    sandbox = forwarding({"retry_delays": [1]}, concurrency=1, breaker_failures=3)
    shop.answer = lambda got: 503
    send_paid(sandbox, 6)
    assert len(shop.received) == 3

    for _ in range(20):
        sandbox.advance(31)
        sandbox.drain()
    assert len(shop.received) == 23
    with sandbox.app.app_context():
        assert lanes.overview(sandbox.settings)[0].circuit_open_until

    shop.answer = lambda got: 200
    sandbox.drain(retries=True)
    assert states(sandbox, 6) == ["done"] * 6


def test_events_that_the_destination_rejects_do_not_keep_its_circuit_open(forwarding, shop):
    sandbox = forwarding(concurrency=1, breaker_failures=3)
    shop.answer = lambda got: 200 if got.headers["hookkeeper-event-id"] == "evt_good" else 500
    send_paid(sandbox, 20)
    sandbox.advance(20)
    sandbox.send("stripe", paid("good"))

    for _ in range(2):
        sandbox.drain()
        sandbox.advance(31)
    sandbox.drain()

    assert sandbox.event("evt_good").state == "done"


def test_one_event_that_always_fails_does_not_open_the_circuit(forwarding, shop):
    sandbox = forwarding(breaker_failures=2)
    shop.answer = lambda got: 500
    send_paid(sandbox, 1)
    sandbox.drain(retries=True)

    assert (states(sandbox, 1), outcomes(sandbox, "evt_0")) == (["dead"], ["failed"] * 10)


def test_a_paused_destination_gets_its_events_on_resuming(forwarding, shop):
    sandbox = forwarding()
    for paused, expected in [(True, 0), (False, 1)]:
        with sandbox.app.app_context():
            lanes.set_paused("shop", paused, "test", {"destination:shop"})
        send_paid(sandbox, 1)
        assert len(shop.received) == expected


def test_a_stuck_destination_does_not_starve_another(make_sandbox, shop, closing):
    stuck, others_served = closing(Application()), threading.Event()
    stuck.answer = lambda got: 200 if others_served.wait(10) else 422
    shop.answer = lambda got: (len(shop.received) == 30 and others_served.set()) or 200
    sandbox = make_sandbox(destinations={"a": stuck.destination(), "b": shop.destination()})
    send_paid(sandbox, 30)

    assert states(sandbox, 30) == ["done"] * 30


def test_text_from_a_payload_cannot_forge_a_header(forwarding, shop):
    sandbox = forwarding()
    sandbox.send("stripe", paid(1) | {"id": "a\r\nX-Admin: 1", "type": "é\n"})
    sandbox.drain()

    headers = shop.received[0].headers
    assert (headers["hookkeeper-event-id"], headers["x-admin"]) == ("a%0D%0AX-Admin:%201", None)


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Length": 99, "Connection": "close"},
        {"Content-Length": 99},
        {"Content-Encoding": "gzip"},
    ],
    ids=["cut short", "stalled", "garbled"],
)
def test_the_status_decides_whatever_becomes_of_the_body(forwarding, shop, headers):
    sandbox, codes = forwarding(timeout_seconds=1), [200, 422]
    shop.answer = lambda got: (
        codes[int(got.headers["hookkeeper-event-id"][4:])],
        headers,
        b"not gzip",
    )
    send_paid(sandbox, 2)

    assert (states(sandbox, 2), len(shop.received)) == (["done", "dead"], 2)
