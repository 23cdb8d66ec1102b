"""Different events and objects stay apart, and each object keeps one record."""

import json
from itertools import permutations

import pytest

from hookkeeper.testing import Sandbox, stripe_event
from tests.providers.support import TIMED_HMAC, build, identities, post, read, sender


@pytest.mark.parametrize(
    ("payload", "event_id"),
    [
        ({"id": "a"}, "a"),
        ({"event_id": "b"}, "b"),
        ({"id": "a", "event_id": "a"}, "a"),
        ({"id": "a", "event_id": "b"}, "a:b"),
    ],
)
def test_a_generic_event_with_two_ids_is_known_by_both(payload, event_id):
    assert read(sender("hmac"), payload)[0].event_id == event_id


def test_an_id_that_the_source_names_stands_alone():
    provider = build("hmac", event_id="id", **TIMED_HMAC)

    assert read(provider, {"id": "a", "event_id": "b"})[0].event_id == "a"


def whatsapp_status(**fields):
    status = {"id": "m1", "status": "read", "recipient_id": "a-group"} | fields
    return {"entry": [{"id": "account", "changes": [{"value": {"statuses": [status]}}]}]}


@pytest.mark.parametrize("field", ["recipient_participant_id", "recipient_participant_user_id"])
def test_each_member_of_a_whatsapp_group_has_a_status_of_their_own(field):
    statuses = (whatsapp_status(**{field: member}) for member in "12")

    assert len({read(sender("meta"), status)[0].event_id for status in statuses}) == 2


@pytest.mark.parametrize(
    ("list_name", "field"),
    [
        ("messages", "from_user_id"),
        ("statuses", "recipient_user_id"),
        ("statuses", "recipient_participant_user_id"),
    ],
)
def test_whatsapp_users_without_a_number_each_keep_their_own_contact(list_name, field):
    contacts = [{"user_id": "NL.1"}, {"user_id": "NL.2"}, {"user_id": "NL.3", "wa_id": "3"}]
    value = {"contacts": contacts, list_name: [{field: c["user_id"]} for c in contacts]}

    bodies = sender("meta").split(post({"entry": [{"changes": [{"value": value}]}]}))

    kept = [json.loads(body)["entry"][0]["changes"][0]["value"]["contacts"] for body in bodies]
    assert kept == [[contact] for contact in contacts]


def test_a_meta_change_has_one_id_whether_it_comes_alone_or_in_a_batch():
    entries = [{"changes": [{"field": "feed"}], "id": id, "time": 1} for id in "ab"]

    [alone] = identities(sender("meta"), post({"entry": entries[:1], "object": "page"}))
    batched, other = identities(sender("meta"), post({"entry": entries, "object": "page"}))

    assert alone.event_id == batched.event_id != other.event_id


def test_a_standby_message_sent_again_later_is_the_same_event():
    standby = [{"timestamp": 1_800_000_000_000, "message": {"mid": "m1"}}]
    entries = [{"id": "a", "time": sent_at, "standby": standby} for sent_at in (1, 2)]

    first, again = identities(sender("meta"), post({"object": "page", "entry": entries}))

    assert (first.event_id, first.type) == (again.event_id, "page.standby")


def test_a_sources_own_id_also_applies_to_metas_messages():
    assert read(build("meta", event_id="entry.0.id"), whatsapp_status())[0].event_id == "account"


@pytest.mark.parametrize(("id", "type"), [("0-1", "contact"), ("0-3", "deal"), ("2-77", "2-77")])
def test_hubspots_generic_events_name_a_type_as_its_older_events_do(id, type):
    event = {"eventId": 1, "subscriptionType": "object.deletion", "objectId": 501}

    assert read(sender("hubspot"), event | {"objectTypeId": id})[1].type == type


def square(type, kind, named="1", **fields):
    data = {"type": kind, "id": named, "object": {kind: {"state": "OPEN", **fields}}}
    return read(sender("square"), {"event_id": "e", "type": type, "data": data})[1]


def test_a_square_order_has_one_record_and_a_dispute_outlives_its_evidence():
    assert square("order.created", "order_created").type == "order"
    assert square("order.updated", "order_updated").type == "order"
    assert not square("dispute.evidence.deleted", "dispute").deleted


def test_a_square_booking_has_one_record_although_its_events_name_each_version():
    assert square("booking.updated", "booking", "b1:2", id="b1").id == "b1"


def test_a_square_terminals_request_for_a_refund_is_not_a_refund():
    assert square("terminal.refund.updated", "refund").type == "terminal_refund"


@pytest.mark.parametrize("earlier", ["pending", "manual", "scheduled", "waiting_for_callback"])
@pytest.mark.parametrize("last", ["success", "failed", "canceled"])
def test_a_gitlab_pipeline_moves_on_although_it_has_no_time(closing, earlier, last):
    sandbox = closing(Sandbox(sources={"gitlab": {"provider": "gitlab"}}))
    for status in (earlier, last, "running"):
        pipeline = {"id": 31, "status": status}
        sandbox.send("gitlab", {"object_kind": "pipeline", "object_attributes": pipeline})
        sandbox.drain()

    record = sandbox.record("gitlab", "pipeline", "31")
    assert (record.status, record.tied) == (last, False)


@pytest.mark.parametrize("zone", ["UTC", "+0100"])
def test_a_retried_gitlab_pipeline_is_running_again_in_any_order(closing, zone):
    sandbox = closing(Sandbox(sources={"gitlab": {"provider": "gitlab"}}))
    start, failure, retry = (f"2026-05-01 10:0{minute}:00 {zone}" for minute in range(3))
    history = [
        ({"status": "running"}, {"started_at": start}),
        ({"status": "failed", "finished_at": failure}, {"finished_at": failure}),
        ({"status": "running", "finished_at": failure}, {"created_at": retry}),
    ]
    for id, states in enumerate(permutations(history), 1):
        for pipeline, job in states:
            body = {"object_kind": "pipeline", "object_attributes": {"id": id, **pipeline}}
            sandbox.send("gitlab", body | {"builds": [job]})
        sandbox.drain()

        record = sandbox.record("gitlab", "pipeline", str(id))
        assert (record.status, record.data["finished_at"]) == ("running", failure)


@pytest.mark.parametrize(
    ("type", "kind"),
    [
        ("invoice.paid", "invoice"),
        ("charge.dispute.created", "dispute"),
        ("checkout.session.completed", "checkout.session"),
    ],
)
def test_a_made_up_stripe_event_names_its_object_as_stripe_does(type, kind):
    assert stripe_event(type, {})["data"]["object"]["object"] == kind
