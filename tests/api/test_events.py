import json
from datetime import UTC, datetime

import pytest

from hookkeeper.testing import stripe_event
from tests.support import access


def test_stats_count_states_duplicates_and_rejections(shop):
    shop.send(0)
    access.client(shop.sandbox).post("/hooks/stripe", content=b"{}")

    stats = shop.read("/stats")

    assert (stats["events"]["dead"], stats["events"]["done"]) == (3, 0)
    assert (stats["duplicates"], stats["rejected"]) == (1, 1)


def test_a_list_is_filtered_and_paged_and_blank_filters_are_ignored(shop):
    def ids(**query):
        return [event["event_id"] for event in shop.read("/events", **query)["items"]]

    first = shop.read("/events", source="stripe", state="dead", type="invoice.*", limit=2)

    assert [event["event_id"] for event in first["items"]] == ["evt_2", "evt_1"]
    assert datetime.fromisoformat(first["items"][0]["received_at"]).tzinfo == UTC
    assert ids(cursor=first["next"], state="dead") == ["evt_0"]
    assert shop.read("/events", cursor=first["next"])["next"] is None
    assert ids(q=" IN_1 ") == ["evt_1"]
    assert ids(state="done") == ids(to="2h") == []
    assert len(ids(source="", state="", type="", q="", limit="", cursor="")) == 3
    assert shop.read("/events/counts", q="in_1")["states"]["dead"] == {"number": 1, "exact": True}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("limit=201", "limit: Input should be less than or equal to 200."),
        ("status=dead", "status: Extra inputs are not permitted."),
        ("state=dead&state=held", "state: give it only once."),
        ("state=daed", "There is no state 'daed'."),
        ("cursor=2", "That cursor is not one that this list gave."),
    ],
)
def test_a_mistake_in_a_query_is_named(shop, query, message):
    response = shop.viewer.get(f"/events?{query}")

    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid")
    assert message in response.json()["error"]["message"]


def test_a_replay_needs_no_body_and_fixes_the_event(shop):
    shop.broken = False

    assert shop.operator.post(f"/events/{shop.dead[0]}/replay").json()["state"] == "pending"

    assert shop.states() == ["done", "dead", "dead"]
    event = shop.read(f"/events/{shop.dead[0]}")
    assert [attempt["outcome"] for attempt in event["attempts"]] == ["failed", "succeeded"]
    assert [(e["reference"], e["amount"]) for e in event["effects"]] == [("in_0", 4900)]
    [entry] = shop.read("/audit", q="evt_0")["items"]
    assert (entry["actor"], entry["action"]) == ("token:operator", "replay")


def test_an_action_needs_its_reason_and_says_why_it_is_refused(shop):
    url = f"/events/{shop.dead[0]}"
    for body in (b"", b"{}", b'{"reason": " "}', b'{"reason": 1}', b'{"reason": "cut'):
        assert shop.operator.post(f"{url}/discard", content=body).status_code == 400

    assert (
        shop.operator.post(f"{url}/discard", json={"reason": "A test."}).json()["state"]
        == "discarded"
    )

    refused = shop.operator.post(f"{url}/dead-letter", json={"reason": "A test."})
    assert refused.status_code == 409
    assert refused.json()["error"]["message"] == "It was discarded. Undo that first."
    assert shop.operator.post(f"{url}/undo-discard").json()["state"] == "dead"
    assert shop.operator.post("/events/999/replay").status_code == 404


def test_only_an_admin_releases_alone_or_in_bulk(shop):
    shop.broken = False
    held, reason = shop.send(3, livemode=False), {"reason": "It is ours."}
    everything = {"action": "release", "filter": {}}
    prepared = shop.admin.post("/bulk", json=everything).json()

    assert shop.operator.post("/bulk", json=everything).status_code == 403
    assert shop.operator.post(f"/bulk/{prepared['id']}/start", json=reason).status_code == 403
    assert shop.operator.post(f"/events/{held}/release", json=reason).status_code == 403
    assert shop.admin.post(f"/events/{held}/release", json=reason).status_code == 200
    assert shop.states()[-1] == "done"


def test_the_body_is_the_bytes_received_and_reading_it_is_audited(shop):
    body = b'{ "not": json \xff\x00'
    shop.sandbox.send("stripe", body)
    event = shop.read("/events")["items"][0]

    assert shop.viewer.get(f"/events/{event['id']}/body").status_code == 403
    assert shop.operator.get(f"/events/{event['id']}/body").content == body
    assert access.audited(shop.sandbox)[-1] == ("token:operator", "download", event["event_id"])
    assert shop.read(f"/events/{event['id']}")["payload"] is None


def test_personal_data_is_masked_until_an_operator_reveals_it(shop):
    details = [f"/events/{shop.dead[0]}", "/records/stripe/invoice/in_0"]
    shop.operator.post(f"{details[0]}/discard", json={"reason": "Ask customer-12@example.com."})
    lists = ["/events", "/failure-groups", "/records", "/audit", "/concerns"]

    for path in [*details, *lists, "/events/csv", "/audit/csv"]:
        shown = shop.admin.get(path).raise_for_status().text
        assert "customer-12" not in shown, path
        assert "Twelve" not in shown, path
    for path, target in zip(details, ["evt_0", "in_0"], strict=True):
        assert shop.viewer.get(f"{path}?reveal=true").status_code == 403
        assert "Customer Twelve" in shop.operator.get(f"{path}?reveal=true").text
        assert access.audited(shop.sandbox)[-1] == ("token:operator", "reveal", target)


def test_a_payload_keeps_its_digits_and_odd_text_does_not_break_it(shop):
    event = json.dumps(stripe_event("charge.updated", {"id": "ch/1", "odd": "\ud800\0", "n": 0}))
    exact = "[0.10,123456789012345678901234567890]"
    shop.sandbox.send("stripe", event.replace('"n": 0', f'"n": {exact}').encode())
    shop.sandbox.drain()

    assert exact in shop.viewer.get(f"/events/{shop.read('/events')['items'][0]['id']}").text
    record = shop.read("/records/stripe/charge/ch/1")
    assert record["data"]["n"] == [0.1, 123456789012345678901234567890]
