"""Every sender, through the real server and on both databases."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.providers.support import changed, identities
from tests.receiver.conftest import SOURCES
from tests.receiver.support import connect, deliver, head, new_id, signed, status, stored
from tests.support.installation import eventually


def test_each_senders_event_is_stored_once_with_no_signature_and_a_forgery_is_not(site):
    requests = {name: signed(site, name) for name in SOURCES}
    for request in requests.values():
        assert deliver(site, replace(request, body=b"{}")) == 401
        assert {deliver(site, request), deliver(site, request)} <= {200, 204}

    for name, request in requests.items():
        provider = site.settings.sources[name].sender
        event_id = identities(provider, request)[0].event_id
        assert stored(site, event_id)[0] == ("done" if name == "stripe" else "recorded")
        [(duplicates, headers)] = site.query(
            """SELECT count, headers FROM events JOIN duplicates ON duplicates.event_pk = id
            JOIN payloads ON payloads.event_pk = id WHERE event_id = :id""",
            id=event_id,
        )
        assert duplicates == 1
        for header in provider.secret_headers & request.headers.keys():
            assert json.loads(headers)[header] == "[removed]"


@pytest.mark.parametrize(
    ("source", "body", "code", "answer"),
    [
        ("slack", {"type": "url_verification", "challenge": "<b>"}, 200, "<b>"),
        ("twitch", {"challenge": "c-1", "subscription": {}}, 200, "c-1"),
        ("discord", {"type": 1}, 200, '{"type":1}'),
        ("discord", {"type": 0}, 204, ""),
        ("zoom", {"event": "endpoint.url_validation", "payload": {"plainToken": "t"}}, 200, '"t"'),
    ],
)
def test_a_handshake_is_answered_only_when_signed_and_is_not_stored(
    site, source, body, code, answer
):
    count = "SELECT count(*) FROM events WHERE source = :source"
    before = site.query(count, source=source)

    reply = site.send(source, body)
    assert reply.status_code == code
    assert answer in reply.text
    assert "html" not in reply.headers["content-type"]
    assert site.http.post(f"/hooks/{source}", json=body).status_code == 401
    assert site.query(count, source=source) == before


def test_unsigned_probes_are_answered(site):
    subscribe = "/hooks/meta?hub.mode=subscribe&hub.challenge=42&hub.verify_token="

    assert site.http.get(subscribe + "let-me-in").text == "42"
    assert site.http.get(subscribe + "let-me-in-please").status_code == 403
    assert site.http.post("/hooks/slack", content=b"ssl_check=1&token=x").status_code == 200
    asked = site.http.post("/hooks/svix", headers={"webhook-challenge": "c"})
    assert asked.headers["webhook-challenge-response"].startswith("v1,")
    assert site.http.get("/hooks/meta").status_code == 405
    assert eventually(lambda: site.query("SELECT target FROM rejections WHERE status = 403")) == [
        ("",)
    ]


def test_senders_get_the_replies_that_they_require(site):
    item = {"NotificationRequestItem": {"pspReference": new_id(), "eventCode": "REFUND"}}

    assert site.send("adyen", {"notificationItems": [item]}).text == "[accepted]"
    assert site.send("twilio", b"SmsSid=SM1&SmsStatus=received").text.endswith("<Response/>")
    assert site.send("discord", {"type": 2, "id": "9" * 19}).json() == {"type": 5}
    assert site.send("slack", b"command=%2Frefund&trigger_id=1").text == ""


def test_a_batch_yields_one_event_for_each_item_even_if_one_is_unusable(site):
    first, second = new_id(), new_id()
    items = [{"eventId": first}, {"no id": first}, {"eventId": second}, {"eventId": first}]

    assert site.send("hubspot", items).status_code == 200
    assert json.loads(stored(site, second)[2]) == items[2]
    assert stored(site, first)[0] == "recorded"
    dead = site.query("SELECT reason FROM events WHERE source = 'hubspot' AND state = 'dead'")
    assert dead == [("The event has no id.",)]


latin = st.text(st.characters(min_codepoint=1, max_codepoint=255, exclude_characters="\r\n"))
bodies = st.binary(max_size=50) | st.sampled_from(
    [
        b'{"id":"\\u0000","type":"\\ud83d"}',
        b'[{"id":1e999}]',
        b"[" * 5000,
        b"payload=%ff",
        b'{"id":[]}',
    ]
)


@settings(max_examples=120)
@given(name=st.sampled_from(sorted(SOURCES)), body=bodies, text=latin, data=st.data())
def test_no_bytes_or_headers_produce_a_500(site, name, body, text, data):
    try:
        request = signed(site, name, body)
    except ValueError:  # This sender puts its signature inside a JSON body.
        request = replace(signed(site, name), body=body)
    header = data.draw(st.sampled_from([*sorted(request.headers), "x-forwarded-for", "host"]))
    request = changed(request, **{header: text})

    assert status(connect(site, head(request), request.body)) < 500
    assert '"level":"error"' not in site.output
