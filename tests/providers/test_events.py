"""What each sender's events say about themselves."""

import json
import re
from dataclasses import replace
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookkeeper.providers import Snapshot
from tests.providers.support import (
    NOW,
    SECRET,
    URL,
    build,
    delivery,
    identities,
    post,
    read,
    refusal,
    sender,
)


@pytest.mark.parametrize(
    ("name", "kind", "status", "account", "amount"),
    [
        ("adyen", "payment", "AUTHORISATION", "SampleShop", 2500),
        ("discord", "entitlement", None, "1200000000000000001", None),
        ("easypost", "Tracker", "in_transit", "user_sample", None),
        ("github", "issue", "open", "example", None),
        ("gitlab", "merge_request", "opened", "example/sample", None),
        ("hubspot", "contact", None, "62515", None),
        ("linear", "Issue", "Todo", "sample-organization", None),
        ("mailgun", "message", "delivered", None, None),
        ("meta", "message", None, "100000000000001", None),
        ("paddle", "transaction", "completed", None, 2500),
        ("paypal", "capture", "COMPLETED", None, 2500),
        ("sendgrid", "message", "delivered", None, None),
        ("shopify", "order", "paid", "example.myshopify.com", 2500),
        ("square", "payment", "COMPLETED", "MSAMPLE", 2500),
        ("stripe", "invoice", "paid", None, 2500),
        ("svix", "contact", None, None, None),
        ("twilio", "message", "delivered", "ACsample", None),
        ("zoom", "meeting", None, "sample-account", None),
    ],
)
def test_an_event_names_its_object_account_and_amount(name, kind, status, account, amount):
    request = delivery(sender(name))
    identity, snapshot = read(sender(name), sender(name).split(request)[0], request.headers)

    assert (identity.object_type, identity.account, identity.amount) == (kind, account, amount)
    assert (snapshot.type, snapshot.id, snapshot.status) == (kind, identity.object_id, status)
    assert snapshot.at == (None if name == "twilio" else pytest.approx(NOW, abs=1))


def stripe(type, **fields):
    return read(sender("stripe"), {"id": "evt_1", "type": type, "data": {"object": fields}})


def test_stripe_cancels_a_subscription_but_deletes_a_customer():
    assert not stripe("customer.subscription.deleted", id="s", object="subscription")[1].deleted
    assert stripe("customer.deleted", id="c", object="customer")[1].deleted
    assert stripe("customer.created", id="c", object="customer")[1].created


def test_a_stripe_preview_or_an_object_without_an_id_makes_no_record():
    assert stripe("invoice.upcoming", id="upcoming_in_1", object="invoice")[1] is None
    assert stripe("balance.available", object="balance")[1] is None


def test_a_thin_stripe_event_names_its_object_and_shares_its_twins_id():
    related = {"id": "ch_1", "type": "charge", "url": "/v1/charges/ch_1"}
    thin = {"id": "evt_thin", "snapshot_event": "evt_1", "type": "v1.charge.captured"}
    thin |= {"created": "2027-01-15T08:00:00.000Z", "context": "acct_1", "related_object": related}

    identity, snapshot = read(sender("stripe"), thin)
    assert identity.event_id == "evt_1"
    assert snapshot == Snapshot(
        "charge", "ch_1", None, at=NOW, account="acct_1", url=related["url"]
    )


@pytest.mark.parametrize(
    ("currency", "sent", "minor_units"),
    [("usd", 500, 500), ("jpy", 500, 500), ("isk", 500, 5), ("ugx", 500, 5), ("mga", 5, 500)],
)
def test_stripes_amounts_become_iso_minor_units(currency, sent, minor_units):
    identity, _ = stripe("charge.succeeded", amount=sent, currency=currency)

    assert (identity.amount, identity.currency) == (minor_units, currency.upper())


@pytest.mark.parametrize(
    ("value", "currency", "minor_units"),
    [
        ("10.5", "USD", 1050),
        ("1000.00", "JPY", 1000),
        ("1.234", "KWD", 1234),
        ("0.001", "USD", None),
        ("0E-8", "USD", 0),
        ("1.5E+3", "JPY", 1500),
        ("-.5", "USD", -50),
        ("10.50000000000000000000", "USD", 1050),
        ("1E-8", "USD", None),
        ("1E+99", "USD", None),
        ("-", "USD", None),
        ("", "USD", None),
    ],
)
def test_decimal_amounts_are_exact_or_unknown(value, currency, minor_units):
    body = {"id": 1, "total_price": value, "currency": currency}

    assert read(sender("shopify"), body)[0].amount == minor_units


def test_githubs_form_and_json_are_the_same_event():
    text = json.dumps({"action": "closed", "issue": {"id": 2200000001, "title": "a + b & é"}})
    headers = {"x-github-event": "issues", "x-github-delivery": "d-1"}

    identity, snapshot = read(sender("github"), f"payload={quote_plus(text)}".encode(), headers)
    assert (identity, snapshot) == read(sender("github"), text.encode(), headers)
    assert (identity.type, identity.object_id) == ("issues.closed", "2200000001")


def test_slacks_commands_and_interactions_are_keyed_on_their_bodies():
    action = quote_plus(json.dumps({"type": "block_actions", "team": {"id": "T1"}}))
    bodies = [f"command=%2Frefund&team_id=T1&trigger_id={n}" for n in (1, 2)] + [
        f"payload={action}"
    ]

    found = [read(sender("slack"), body.encode())[0] for body in bodies]
    assert [(i.type, i.account) for i in found] == [("/refund", "T1")] * 2 + [
        ("block_actions", "T1")
    ]
    assert len({identity.event_id for identity in found} - {None}) == 3
    assert read(sender("slack"), {"type": "event_callback"})[0].event_id is None


def test_twilio_tells_apart_each_status_and_each_key_pressed():
    bodies = [f"MessageSid=SM1&MessageStatus={status}" for status in ("sent", "delivered")]
    bodies += [f"CallSid=CA1&CallStatus=in-progress&Digits={digit}" for digit in (1, 2)]
    reordered = b"Digits=2&CallStatus=in-progress&CallSid=CA1"

    ids = [read(sender("twilio"), body.encode())[0].event_id for body in bodies]
    assert len(set(ids)) == 4
    assert read(sender("twilio"), reordered)[0].event_id == ids[-1]


def test_twilios_signature_for_json_cannot_pass_for_a_forms():
    request = sender("twilio").sign(post({"id": "e1"}), "", "", NOW)
    digest = request.url.partition("=")[2]

    form = replace(request, url=f"{URL}?body", body=f"SHA256=%3D{digest}".encode())
    assert refusal(sender("twilio"), form).gate == "digest"


def test_twilios_get_is_an_event_made_of_its_query():
    provider = sender("twilio")
    request = post(b"", url=f"{URL}?MessageSid=SM1&MessageStatus=sent", method="GET")
    request = provider.sign(request, "", "", NOW)

    assert provider.verify(request, NOW) == 0
    assert [identity.event_id for identity in identities(provider, request)] == ["SM1:sent"]


def test_hubspots_retries_are_duplicates_although_their_bodies_differ():
    item = {"eventId": 1, "subscriptionType": "deal.propertyChange", "objectId": 5}
    items = [
        {"propertyName": "a"},
        {"propertyName": "a", "attemptNumber": 1},
        {"propertyName": "b"},
    ]

    first, retry, other = identities(sender("hubspot"), post([item | more for more in items]))
    assert first.event_id == retry.event_id != other.event_id


def test_mailguns_ids_are_unique_only_within_a_day():
    today, tomorrow = (
        read(sender("mailgun"), {"event-data": {"id": "a", "timestamp": at}})[0].event_id
        for at in (NOW, NOW + 86400)
    )

    assert today != tomorrow


def test_a_source_can_build_its_own_id_from_several_fields():
    provider = build("sendgrid", event_id=["sg_message_id", "event"])
    item = {"sg_message_id": "m", "event": "open", "sg_event_id": "changes-each-time"}

    assert read(provider, item)[0].event_id == "m:open"


def test_a_twitch_revocation_is_told_from_its_signed_body():
    body = {"subscription": {"type": "channel.follow", "status": "authorization_revoked"}}

    assert read(build("twitch", SECRET), body)[0].type == "revocation"


def test_an_array_is_split_into_items_with_their_own_bytes():
    body = b'[{"event": "open", "n": 1.50} ,\r\n{"event":"click","note":"\\u001B"}]\r\n'

    assert sender("sendgrid").split(post(body)) == [
        b'{"event": "open", "n": 1.50}',
        b'{"event":"click","note":"\\u001B"}',
    ]


@pytest.mark.parametrize("name", ["hubspot", "sendgrid", "meta"])
def test_a_batch_may_have_ten_thousand_events_and_no_more(name):
    def batch(size):
        items = [{"id": number} for number in range(size)]
        return post({"entry": items} if name == "meta" else items)

    assert len(sender(name).split(batch(10_000))) == 10_000
    [whole] = sender(name).split(batch(10_001))
    with pytest.raises(ValueError, match="more than 10,000 events"):
        sender(name).parse(whole, {})


def test_each_adyen_item_is_verified_and_keeps_its_environment():
    items = [{"pspReference": f"p{n}", "eventCode": "CAPTURE", "success": "false"} for n in (1, 2)]
    body = {"live": "false", "notificationItems": [{"NotificationRequestItem": i} for i in items]}
    provider = sender("adyen")
    request = provider.sign(post(body), "", "", NOW)

    assert provider.verify(request, NOW) == 0
    assert [(i.object_id, i.environment) for i in identities(provider, request)] == [
        ("p1", "test"),
        ("p2", "test"),
    ]
    assert read(provider, provider.split(request)[0])[1].status == "CAPTURE failed"
    assert provider.acknowledgement(request).body == b"[accepted]"


def test_metas_batches_are_split_and_no_message_keeps_anothers_contact():
    value = {
        "contacts": [{"wa_id": "1"}, {"wa_id": "2"}],
        "messages": [{"id": "a", "from": "1"}, {"id": "b", "from": "2"}],
        "statuses": [{"id": "c", "status": "sent"}, {"id": "c", "status": "read"}],
    }
    entries = [
        {"id": "x", "changes": [{"field": "messages", "value": value}]},
        {"id": "y", "changes": [{"field": "feed", "value": {"n": n}} for n in (1, 2)]},
        {"id": "z", "messaging": [{"message": {"mid": "m"}}]},
    ]
    request = post({"object": "page", "entry": entries})

    found = identities(sender("meta"), request)
    assert [(identity.account, identity.type) for identity in found] == [
        *[("x", "message.received")] * 2,
        ("x", "message.sent"),
        ("x", "message.read"),
        *[("y", "page.feed")] * 2,
        ("z", "message.received"),
    ]
    assert len({identity.event_id for identity in found}) == 7
    second = json.loads(sender("meta").split(request)[1])["entry"][0]["changes"][0]["value"]
    assert second == {"contacts": [{"wa_id": "2"}], "messages": [{"id": "b", "from": "2"}]}


@pytest.mark.parametrize("filler", ['"[[[{{"', r'"\"[[[\\"', '"", "]]"'])
def test_json_may_be_128_levels_deep_and_brackets_in_text_do_not_count(filler):
    def nested(depth):
        return ("[" * depth + filler + "]" * depth).encode()

    assert sender("stripe").parse(nested(128), {})
    for depth in (129, 100_000):
        with pytest.raises(ValueError, match="more than 128 levels"):
            sender("stripe").parse(nested(depth), {})


def test_half_an_emoji_spoils_neither_a_batch_nor_its_items_bytes():
    items = [rb'{"a":"\ud83d"}', rb'{"a":"\ufffd"}', rb'{"a":"\\ud83d \ude00\ud83d\ude00"}']

    assert sender("hubspot").split(post(b"[%s]" % b",".join(items))) == items
    texts = [sender("hubspot").parse(item, {})["a"] for item in items]
    assert texts == ["\ufffd", "\ufffd", "\\ud83d \ufffd\U0001f600"]


@given(st.lists(st.sampled_from(["\\\\", "\\ud83d", "\\uDE00", "\\u0041", "ud83d", '\\"', "x"])))
def test_any_run_of_escapes_reads_as_the_standard_library_reads_it(pieces):
    body = f'"{"".join(pieces)}"'

    expected = re.sub("[\ud800-\udfff]", "\ufffd", json.loads(body))
    assert sender("stripe").parse(body.encode(), {}) == expected


@pytest.mark.parametrize(("name", "mebibytes"), [("mailgun", 1), ("twilio", 1), ("adyen", 8)])
def test_a_body_that_must_be_decoded_to_be_verified_has_a_lower_limit(name, mebibytes):
    request = delivery(sender(name))
    padding = b"&" if name == "twilio" else b" "

    too_large = replace(request, body=request.body.ljust(mebibytes * 2**20 + 1, padding))
    assert f"{mebibytes} MiB" in refusal(sender(name), too_large).detail


@pytest.mark.parametrize(
    "field", ["fromObjectId", "toObjectId", "associationType", "associationTypeId", "objectTypeId"]
)
def test_hubspots_events_stay_apart_when_objectid_does_not_tell_them_apart(field):
    item = {"eventId": 1, "subscriptionType": "deal.associationChange", "occurredAt": 5}

    one, other = identities(sender("hubspot"), post([item | {field: n} for n in (1, 2)]))
    assert one.event_id != other.event_id


def test_unsending_an_instagram_message_is_no_duplicate_of_the_message():
    (sent, _), (unsent, snapshot) = (
        read(sender("meta"), {"entry": [{"messaging": [{"message": {"mid": "m1", **more}}]}]})
        for more in ({"text": "Hello"}, {"is_deleted": True})
    )

    assert sent.event_id != unsent.event_id
    assert (unsent.type, snapshot.id, snapshot.deleted) == ("message.deleted", "m1", True)


def instagram(sent_at=1, **entry):
    payload = {"object": "instagram", "entry": [{"id": "17", "time": sent_at, **entry}]}
    return read(sender("meta"), payload)[0]


@pytest.mark.parametrize(
    ("item", "type"),
    [
        ({"message": {"mid": "m1", "text": "Hello"}}, "message.received"),
        ({"message": {"mid": "m1", "is_echo": True}}, "message.echoed"),
        ({"postback": {"mid": "m1", "payload": "BUY"}}, "instagram.postback"),
        ({"reaction": {"mid": "m1", "action": "react"}}, "instagram.reaction"),
        ({"read": {"mid": "m1"}}, "instagram.read"),
    ],
)
def test_instagrams_kinds_are_told_apart_and_a_later_sending_is_the_same_event(item, type):
    item = {"sender": {"id": "5"}, "recipient": {"id": "17"}, "timestamp": 1_800_000_000_000} | item

    first, again = (instagram(sent_at, messaging=[item]) for sent_at in (1, 2))

    assert (first.type, first.created_at) == (type, 1_800_000_000)
    assert first.event_id == again.event_id


def test_an_instagram_comment_has_one_type_under_either_login():
    change = {"field": "comments", "value": {"id": "9"}}

    assert instagram(**change).type == instagram(changes=[change]).type == "instagram.comments"


def test_a_whatsapp_status_has_an_id_for_each_recipient_but_no_phone_number_in_it():
    statuses = [{"id": "m1", "status": "read", "recipient_id": f"1555555011{n}"} for n in (1, 2)]
    request = post({"entry": [{"changes": [{"value": {"statuses": statuses}}]}]})

    first, second = (identity.event_id for identity in identities(sender("meta"), request))

    assert first != second
    assert "1555555011" not in first


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("accountHolder", {"accountHolder": {"id": "X1", "status": "active"}}),
        ("balanceAccountSweep", {"accountId": "B1", "sweep": {"id": "X1", "status": "active"}}),
        ("transfer", {"id": "X1", "status": "active", "accountHolder": {"id": "A1"}}),
    ],
)
def test_adyens_platform_objects_are_found_at_either_depth(kind, data):
    _, state = read(sender("adyen"), {"type": f"balancePlatform.{kind}.updated", "data": data})

    assert (state.type, state.id, state.status) == (f"balancePlatform.{kind}", "X1", "active")
