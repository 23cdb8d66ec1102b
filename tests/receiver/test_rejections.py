"""Refusals are explained to operators, kept within bounds, and can be put right."""

from dataclasses import replace

import pytest

from hookkeeper import clock
from hookkeeper.store import counters, rejections, sql
from hookkeeper.testing import SECRET
from tests.providers.support import build, changed, delivery
from tests.receiver.conftest import SOURCES as EVERY_SENDER
from tests.receiver.support import PUBLIC_URL, deliver, new_id, signed
from tests.support import access

SOURCES = {
    "stripe": {"provider": "stripe"},
    "sandbox": {"provider": "stripe", "secrets": ["whsec_test"], "environment": "test"},
    "square": {"provider": "square"},
    "gitlab": {"provider": "gitlab", "secrets": ["the-right-token"]},
}


def by(provider, secret, source, url=None, environment="live", **options):
    """A delivery to the source from a sender that has its own idea of the secret or the URL."""
    called = f"{PUBLIC_URL}/hooks/{source}"
    sender = build(provider, secret, environment=environment)
    options = {"event_id": new_id(), "now": clock.now()} | options
    return replace(delivery(sender, url=url or called, **options), url=called)


def kept(sandbox, source=None):
    with sandbox.app.app_context():
        return rejections.newest(source, None, 1000)


def query(sandbox, statement):
    with sandbox.app.app_context():
        return sql.run(statement)


def test_each_refusal_names_its_gate_and_likely_cause_but_not_to_the_sender(make_sandbox):
    sandbox = make_sandbox(sources=SOURCES, public_url=PUBLIC_URL)
    unsigned = changed(signed(sandbox, "stripe"), stripe_signature=None)
    other_url = "http://hooks.example/hooks/square/"
    cases = [
        (unsigned, "header", "The stripe-signature header is missing"),
        (by("github", "x", "stripe"), "header", "It has the headers of github"),
        (by("stripe", "whsec_test", "stripe"), "signature", "test secret of the source sandbox"),
        (by("stripe", SECRET, "sandbox"), "signature", "live secret of the source stripe"),
        (by("stripe", "x", "stripe", environment="test"), "signature", "with the test secret"),
        (by("stripe", "x", "stripe"), "signature", "The secret is wrong"),
        (by("square", SECRET, "square", other_url), "signature", f"It is signed for {other_url}"),
        (by("square", SECRET, "square", "https://b.example"), "signature", f"call {PUBLIC_URL}"),
        (by("stripe", SECRET, "stripe", now=clock.now() - 7205), "freshness", "is 72"),
    ]

    for request, gate, explanation in cases:
        target, headers = request.url.removeprefix(PUBLIC_URL), dict(request.headers)
        reply = sandbox.app.test_client().post(target, data=request.body, headers=headers)
        assert (reply.status_code, reply.text) == (401, "The delivery was refused.\n")
        latest = kept(sandbox)[0]
        assert latest.gate == gate
        assert explanation in f"{latest.detail} {latest.cause}"


def test_after_a_secret_is_fixed_what_was_authentic_on_arrival_is_admitted_once(make_sandbox):
    wrong = make_sandbox(sources={"stripe": {"provider": "stripe", "secrets": ["whsec_typo"]}})
    missed, retried = (by("stripe", SECRET, "stripe", event_id=id) for id in ("missed", "retried"))
    stale, forged = (
        by("stripe", SECRET, "stripe", now=clock.now() - 999),
        by("stripe", "x", "stripe"),
    )
    assert {deliver(wrong, request) for request in (missed, retried, stale, forged)} == {401}

    fixed = make_sandbox()
    fixed.handler("stripe", "*")(lambda event, ctx: None)
    assert deliver(fixed, retried) == 200
    fixed.advance(86400)

    def verify(role, **body):
        return access.api(fixed, role).post(
            "/api/v1/rejections/verify", json={"source": "stripe"} | body
        )

    refused = {"freshness": 1, "signature": 1}
    assert verify("operator", admit=True).status_code == 403
    assert verify("admin").json() == {"passed": 2, "events": 0, "refused": refused}
    assert verify("admin", admit=True).json() == {"passed": 2, "events": 1, "refused": refused}
    assert verify("admin", admit=True).json() == {"passed": 0, "events": 0, "refused": refused}
    fixed.drain()
    assert fixed.event("missed").state == "done"
    assert len(query(fixed, "SELECT 1 FROM audit_log WHERE action = 'admit-rejection'")) == 2


def test_an_admin_can_admit_from_the_page_once_the_public_url_is_right(make_sandbox):
    sources = {"square": SOURCES["square"]}
    before = make_sandbox(sources=sources)
    request = signed(before, "square", event_id="e-1", query="?shop=1")
    assert deliver(before, request) == 401

    after = make_sandbox(sources=sources, public_url=PUBLIC_URL)
    assert "Admit those" not in access.signed_in(after, "viewer").get("/rejections").text
    form, admin = {"source": "square", "admit": ""}, access.signed_in(after, "admin")
    page = admin.post("/rejections/verify", data=form, follow_redirects=True).text
    assert "Admitted: 1. New events: 1." in page
    assert after.event("e-1").state == "pending"


def test_a_flood_is_counted_but_kept_within_bounds_and_spares_other_gates(make_sandbox):
    sandbox = make_sandbox(receiver={"keep_rejections": 10, "keep_rejection_bytes": 100_000})
    deliver(sandbox, by("stripe", SECRET, "stripe", now=clock.now() - 999))
    forgery = by("stripe", "x", "stripe")

    for size in [0] * 12 + [30_000] * 8:
        assert deliver(sandbox, replace(forgery, body=b"x" * size)) == 401
    [(count, size)] = query(sandbox, "SELECT count(*), sum(length(body)) FROM rejections")
    assert count <= 10
    assert size <= 100_000
    assert "freshness" in {row.gate for row in kept(sandbox)}
    with sandbox.app.app_context():
        assert counters.total("rejected") == 21


def test_a_forgery_that_is_not_json_is_kept_whichever_sender_it_imitates(make_sandbox):
    sandbox = make_sandbox(sources=EVERY_SENDER, public_url=PUBLIC_URL)

    for name in EVERY_SENDER:
        assert deliver(sandbox, replace(signed(sandbox, name), body=b"{")) == 401
    assert {row.source for row in kept(sandbox)} == EVERY_SENDER.keys()


def test_a_fault_in_finding_the_cause_loses_no_rejection(sandbox, monkeypatch):
    monkeypatch.setattr("hookkeeper.receiver.refusals.likely_cause", lambda *_: 1 / 0)

    assert deliver(sandbox, by("stripe", "whsec_other", "stripe")) == 401
    assert [(row.cause, row.can_verify) for row in kept(sandbox)] == [(None, True)]


def test_rejections_can_be_found_by_time_and_expire(sandbox):
    deliver(sandbox, by("stripe", "x", "stripe"))
    viewer = access.signed_in(sandbox, "viewer")

    assert "matches none" in viewer.get("/rejections?from=1h").text
    assert "matches none" not in viewer.get("/rejections?to=1h").text
    sandbox.advance(73 * 3600)
    assert kept(sandbox) == []
    with sandbox.app.app_context():
        rejections.prune(sandbox.settings, clock.now())
    assert query(sandbox, "SELECT id FROM rejections") == []


def test_no_secret_or_token_is_kept_or_listed_with_a_rejection(make_sandbox):
    sandbox = make_sandbox(sources=SOURCES)
    for source in ("gitlab", "stripe"):
        request = changed(by("gitlab", "hush-token", source), authorization="Basic hush")
        assert deliver(sandbox, replace(request, url=f"{request.url}?token=hush")) == 401
    deliver(sandbox, forgery := by("stripe", "x", "stripe"))

    assert "hush" not in str(query(sandbox, "SELECT * FROM rejections"))
    viewer = access.api(sandbox, "viewer")
    page = viewer.get("/api/v1/rejections?limit=2")
    assert forgery.headers["stripe-signature"][-20:] not in page.text
    rest = viewer.get(f"/api/v1/rejections?cursor={page.json()['next']}").json()
    assert [(row["source"], row["can_verify"]) for row in rest["items"]] == [("gitlab", False)]


@pytest.fixture
def guarded(make_sandbox):
    source = {"provider": "square", "allowed_ips": ["192.0.2.0/24", "2001:db8::1"]}
    return make_sandbox(sources={"square": source}, receiver={"trusted_proxies": ["10.0.0.0/8"]})


def test_forwarded_headers_are_believed_only_from_trusted_proxies(guarded):
    def status(peer, forwarded_for, host="hooks.example"):
        request = changed(signed(guarded, "square"), x_forwarded_for=forwarded_for)
        request = changed(request, x_forwarded_proto="https", x_forwarded_host=host)
        options = {"headers": dict(request.headers), "environ_base": {"REMOTE_ADDR": peer}}
        client = guarded.app.test_client()
        return client.post("/hooks/square", data=request.body, **options).status_code

    assert status("10.0.0.1", "192.0.2.7") == 200
    assert status("::ffff:10.0.0.1", "198.51.100.1, 192.0.2.7:4711, 10.0.0.2") == 200
    assert status("10.0.0.1", "[2001:db8::1]:443") == 200
    assert status("10.0.0.1", "192.0.2.7, 198.51.100.1") == 403
    assert status("10.0.0.1", "192.0.2.7, unknown") == 403
    assert status("198.51.100.1", "192.0.2.7") == 403
    assert "trusted_proxies" in kept(guarded)[0].cause
    assert status("192.0.2.7", None) == 401  # Allowed in, but not believed about the URL.


@pytest.mark.parametrize(("provider", "busy"), [("github", 429), ("zoom", 503)])
def test_only_new_authentic_events_use_up_a_rate_limit(make_sandbox, provider, busy, monkeypatch):
    monkeypatch.setattr("hookkeeper.receiver.allowance.monotonic", lambda: 0)
    sandbox = make_sandbox(sources={"s": {"provider": provider, "rate_per_second": 0.2}})
    first = signed(sandbox, "s")

    assert deliver(sandbox, first) == 200
    for _ in range(5):
        assert deliver(sandbox, by(provider, "forged", "s")) == 401
        assert deliver(sandbox, changed(first, x_github_delivery=new_id())) == 200
    assert [deliver(sandbox, signed(sandbox, "s")) for _ in range(2)] == [200, busy]
    assert (kept(sandbox)[0].gate, kept(sandbox)[0].can_verify) == ("rate", True)
