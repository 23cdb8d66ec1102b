"""What every sender must do. The tables say what each signs, independently of its module."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookkeeper.providers import Identity, Refusal, Snapshot
from hookkeeper.providers.registry import recognize_sender
from tests.providers.support import (
    NOW,
    SENDERS,
    changed,
    delivery,
    identities,
    post,
    refusal,
    sender,
)

WINDOWS = {"linear": 60, "twitch": 600} | dict.fromkeys(
    [
        *("gitlab", "hmac", "hubspot", "paddle", "slack", "standard-webhooks", "stripe", "svix"),
        *(name for name in SENDERS if name.startswith("rfc9421")),
    ],
    300,
)
SIGN_THE_URL = ("hubspot", "rfc9421", "square", "twilio")
SIGNED_IN_THE_BODY = {
    "adyen": rb'"(?:psp|merchant)Reference":"([^"]+)|"value":(\d+)|"hmacSignature":"([^"]+)',
    "mailgun": rb'"(?:token|signature|timestamp)":"([^"]+)',
}
UNSIGNED_HEADERS = re.compile(
    "content-type|idempotency-key|x-gitlab-event|x-github-.*|x-shopify-(?!hmac).*"
    "|linear-(?!signature).*|twitch-eventsub-message-type|paypal-cert-url"
)

every_sender = pytest.mark.parametrize("name", SENDERS)
quick = settings(max_examples=25)


def signed_headers(request):
    return [name for name in request.headers if not UNSIGNED_HEADERS.fullmatch(name)]


def signed_positions(name, body):
    if name not in SIGNED_IN_THE_BODY:
        return range(len(body))
    matches = re.finditer(SIGNED_IN_THE_BODY[name], body)
    return [position for match in matches for position in range(*match.span(match.lastindex))]


def with_byte(data, position, byte):
    return data[:position] + bytes([byte]) + data[position + 1 :]


@every_sender
def test_a_valid_delivery_is_accepted_and_identified(name):
    provider = sender(name)
    request = delivery(provider)

    assert provider.probe(request) is None
    assert provider.verify(request, NOW) == 0
    [identity] = identities(provider, request)
    assert identity.event_id
    assert identity.type == provider.sample("sample-1", NOW).type
    assert identity.environment in (None, "live")
    assert identity.created_at in (None, pytest.approx(NOW, abs=1))
    assert provider.acknowledgement(request).status == (204 if name == "discord" else 200)


@every_sender
def test_changing_any_signed_byte_of_the_body_is_refused(name):
    request = delivery(sender(name))

    positions = signed_positions(name, request.body)
    assert len(positions) > 40
    for position in positions:
        body = with_byte(request.body, position, request.body[position] ^ 1)
        assert refusal(sender(name), replace(request, body=body)).status == 401


@every_sender
def test_changing_or_dropping_a_signed_header_is_refused(name):
    request = delivery(sender(name))

    assert signed_headers(request) or name in SIGNED_IN_THE_BODY
    for header in signed_headers(request):
        value = request.headers[header].encode()
        assert "missing" in refusal(sender(name), changed(request, **{header: None})).detail
        for position in range(len(value)):
            altered = with_byte(value, position, value[position] ^ 1).decode()
            refusal(sender(name), changed(request, **{header: altered}))


@every_sender
def test_the_url_is_signed_only_by_the_senders_that_say_so(name):
    provider = sender(name)
    request = delivery(provider)
    moved = replace(request, url=request.url + "/")

    assert provider.signs_url == name.startswith(SIGN_THE_URL)
    if provider.signs_url:
        assert refusal(provider, moved).gate == "signature"
    else:
        assert provider.verify(moved, NOW) == 0


@every_sender
@pytest.mark.parametrize("direction", [1, -1], ids=["stale", "future"])
def test_the_senders_own_window_holds_both_ways(name, direction):
    provider = sender(name)
    request = delivery(provider)

    assert provider.verify(request, NOW + direction * 3) == 0
    assert provider.verify(request, NOW + direction * WINDOWS.get(name, 30 * 86400)) == 0
    if name in WINDOWS:
        refused = refusal(provider, request, NOW + direction * (WINDOWS[name] + 1))
        assert refused.gate == "freshness"
        assert f"{WINDOWS[name] + 1} seconds {'behind' if direction > 0 else 'ahead'}" in str(
            refused
        )


@every_sender
def test_both_secrets_work_during_a_rotation_and_no_other_does(name):
    old, new = delivery(sender(name, 0)), delivery(sender(name, 1))

    assert [sender(name, 1, 0).verify(request, NOW) for request in (new, old)] == [0, 1]
    assert refusal(sender(name, 1), old).gate == "signature"


@every_sender
def test_a_retry_has_the_same_id_and_another_event_does_not(name):
    provider = sender(name)
    sample = provider.sample("sample-1", NOW)
    retry = provider.sign(post(sample.body, sample.headers), "sample-1", sample.type, NOW + 900)

    first, again, other = (
        identities(provider, request)[0].event_id
        for request in (delivery(provider), retry, delivery(provider, "sample-2"))
    )
    assert first == again != other


@every_sender
def test_a_stored_event_reads_the_same_and_can_be_signed_again_for_forwarding(name):
    provider = sender(name)
    request = delivery(provider)
    [identity], [body] = identities(provider, request), provider.split(request)
    stored = {k: v for k, v in request.headers.items() if k not in provider.secret_headers}

    assert provider.identify(provider.parse(body, stored), stored, body) == identity
    forwarded = sender(name, 1).sign(post(body, stored), "sample-1", identity.type, NOW + 9000)
    assert sender(name, 1).verify(forwarded, NOW + 9000) == 0
    assert identities(provider, forwarded)[0].event_id == identity.event_id


@every_sender
def test_no_signature_is_among_the_headers_that_are_stored(name):
    provider = sender(name)
    first, second = (delivery(sender(name, number)).headers for number in (0, 1))

    depend_on_the_secret = {header for header in first if first[header] != second[header]}
    assert depend_on_the_secret - {"paypal-transmission-id"} <= provider.secret_headers


@every_sender
def test_a_senders_headers_give_it_away(name):
    expected = None if name in ("adyen", "hmac", "mailgun") else name.partition(":")[0]

    assert recognize_sender(delivery(sender(name)).headers) == expected


@every_sender
@quick
@given(data=st.data())
def test_no_insertion_or_deletion_in_signed_material_is_accepted(name, data):
    request = delivery(sender(name))
    position = data.draw(st.sampled_from(signed_positions(name, request.body)))
    inserted = data.draw(st.binary(max_size=3).filter(lambda b: not set(b) & set(b"&=%+ \t\r\n")))
    body = request.body[:position] + inserted + request.body[position + 1 :]

    if body != request.body and not (name == "twilio" and request.body[position] in b"&=%"):
        refusal(sender(name), replace(request, body=body))


header_values = st.text(st.characters(max_codepoint=255), max_size=30) | st.sampled_from(
    ["t=,v1=", "9" * 5000, "ts=²;h1=é", "v1, v1a, v2a,", 'a=("@query-param";name="x")', "nan"]
)


@every_sender
@quick
@given(data=st.data(), body=st.binary(max_size=40), query=header_values)
def test_any_request_is_accepted_or_refused_and_nothing_else(name, data, body, query):
    provider, request = sender(name), delivery(sender(name))
    headers = data.draw(st.dictionaries(st.sampled_from(sorted(request.headers)), header_values))
    request = replace(changed(request, **headers), body=body, url=f"{request.url}?{query}")

    assert provider.split(request)
    assert provider.acknowledgement(request).status < 300
    with pytest.raises(Refusal):
        provider.probe(request) or provider.verify(request, NOW)


scalars = st.sampled_from([None, True, 0, -1, 2**70, 1e308, "", "\x00", "²", "9" * 5000, [], {}])


def misshapen(data, value):
    """Replace one part of a payload with a value of any kind."""
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 5)) == 0:
        return data.draw(scalars | st.lists(scalars, max_size=2))
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = misshapen(data, value[key])
    return value


@every_sender
@settings(max_examples=40)
@given(data=st.data())
def test_a_payload_of_any_shape_can_be_identified(name, data):
    provider, request = sender(name), delivery(sender(name))
    payload = misshapen(data, provider.parse(provider.split(request)[0], request.headers))
    request = post(payload, request.headers)

    identity = provider.identify(payload, request.headers, request.body)
    assert isinstance(identity, Identity)
    assert isinstance(identity.type, str)
    assert identity.amount is None or abs(identity.amount) < 2**63
    assert isinstance(provider.snapshot(payload, request.headers), Snapshot | None)
    assert provider.split(request)
    provider.seal(payload, request.headers, request.body)
    provider.handshake(request, payload, 0)
