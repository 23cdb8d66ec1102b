"""Different events and objects stay apart, and each object keeps one record."""

import pytest

from hookkeeper.testing import Sandbox, stripe_event
from tests.providers.support import TIMED_HMAC, build, read, sender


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


def test_each_member_of_a_whatsapp_group_has_a_status_of_their_own():
    statuses = (whatsapp_status(recipient_participant_id=member) for member in "12")

    assert len({read(sender("meta"), status)[0].event_id for status in statuses}) == 2


def test_a_sources_own_id_also_applies_to_metas_messages():
    assert read(build("meta", event_id="entry.0.id"), whatsapp_status())[0].event_id == "account"


def test_hubspots_generic_events_keep_a_contact_and_a_deal_apart():
    event = {"eventId": 1, "subscriptionType": "object.deletion", "objectId": 501}

    assert read(sender("hubspot"), event | {"objectTypeId": "0-3"})[1].type == "0-3"


def square(type, kind):
    data = {"type": kind, "id": "1", "object": {kind: {"state": "OPEN"}}}
    return read(sender("square"), {"event_id": "e", "type": type, "data": data})[1]


def test_a_square_order_has_one_record_and_a_dispute_outlives_its_evidence():
    assert square("order.created", "order_created").type == "order"
    assert square("order.updated", "order_updated").type == "order"
    assert not square("dispute.evidence.deleted", "dispute").deleted


@pytest.mark.parametrize("last", ["success", "failed", "canceled"])
def test_a_gitlab_pipeline_moves_on_although_it_has_no_time(closing, last):
    sandbox = closing(Sandbox(sources={"gitlab": {"provider": "gitlab"}}))
    for status in ("pending", last, "running"):
        pipeline = {"id": 31, "status": status}
        sandbox.send("gitlab", {"object_kind": "pipeline", "object_attributes": pipeline})
        sandbox.drain()

    record = sandbox.record("gitlab", "pipeline", "31")
    assert (record.status, record.tied) == (last, False)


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
