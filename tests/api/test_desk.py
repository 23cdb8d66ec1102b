"""What the support desk's pages do, done through the API."""

import csv

from hookkeeper.testing import stripe_event


def test_a_failure_group_is_triaged_tried_and_then_replayed(shop):
    [group] = shop.read("/failure-groups")["items"]
    url = f"/failure-groups/{group['id']}"
    assert (group["step"], group["count"]) == ("fulfil", 3)
    assert group["id"] in shop.viewer.get("/concerns").text

    assert shop.operator.patch(url, json={"owner": "billing", "note": ""}).status_code == 400
    assert shop.read(url)["owner"] == group["owner"]
    changed = shop.operator.patch(
        url, json={"state": "acknowledged", "owner": "billing", "note": "Fixed."}
    )
    assert (changed.json()["state"], changed.json()["owner"]) == ("acknowledged", "billing")
    notes = shop.operator.get("/audit", params={"q": f"group:{group['id']}"}).json()
    assert notes["items"][0]["detail"] == "Fixed."

    shop.broken = False
    rest = shop.operator.post(f"{url}/try-one").json()
    assert (rest["total"], rest["trial_event"]) == (2, shop.dead[0])
    assert shop.states() == ["done", "dead", "dead"]
    shop.operator.post(f"/bulk/{rest['id']}/start")
    assert shop.states() == ["done"] * 3
    assert shop.operator.post(f"{url}/try-one").status_code == 409


def test_a_bulk_discard_acts_on_its_frozen_set_and_can_be_undone(shop):
    wanted = {"action": "discard", "filter": {"state": "dead", "from": "1h"}}
    run = shop.operator.post("/bulk", json=wanted).json()
    shop.send(3)

    assert (run["state"], run["breakdown"]["states"]) == ("ready", {"dead": 3})
    assert shop.operator.post(f"/bulk/{run['id']}/start").status_code == 400
    shop.operator.post(f"/bulk/{run['id']}/start", json={"reason": "Tests."})
    assert shop.states() == ["discarded"] * 3 + ["dead"]
    assert [(r["state"], r["acted"]) for r in shop.read("/bulk")["items"]] == [("finished", 3)]

    undo = shop.operator.post(f"/bulk/{run['id']}/undo").json()
    shop.operator.post(f"/bulk/{undo['id']}/start")
    assert shop.states() == ["dead"] * 4


def test_a_bulk_action_never_widens_by_mistake(shop):
    def prepare(**body):
        return shop.operator.post("/bulk", json={"action": "replay", **body})

    assert prepare().status_code == prepare(filter={"stat": "held"}).status_code == 400
    assert prepare(filter={}, ids=[]).json()["total"] == 0
    run = prepare(filter={}, ids=shop.dead[:1]).json()
    assert run["total"] == 1
    assert shop.operator.post(f"/bulk/{run['id']}/cancel").json()["state"] == "cancelled"


def test_records_and_the_ledger_are_listed_totalled_and_exported(shop):
    shop.broken = False
    shop.send(3), shop.send(4)

    record = shop.read("/records/stripe/invoice/in_3")
    assert (record["status"], record["deleted"], record["data"]["id"]) == ("paid", False, "in_3")
    assert shop.viewer.get("/records/stripe/invoice/in_9").status_code == 404
    assert [r["id"] for r in shop.read("/records", q="in_1")["items"]] == ["in_1"]
    first = shop.read("/ledger", limit=1, currency="EUR")
    last = shop.read("/ledger", cursor=first["next"])
    assert [entry["reference"] for entry in first["items"] + last["items"]] == ["in_4", "in_3"]
    assert shop.read("/ledger/totals")["items"] == [
        {"currency": "EUR", "entries": 2, "amount": 9800}
    ]
    exported = csv.DictReader(shop.viewer.get("/ledger/csv?currency=EUR").text.splitlines())
    assert [row["amount"] for row in exported] == ["49.00", "49.00"]


def test_a_records_versions_say_what_each_event_changed(shop):
    voided = {"id": "in_0", "status": "void", **shop.customer}
    shop.sandbox.advance(5)
    shop.sandbox.send("stripe", stripe_event("invoice.voided", voided))
    shop.sandbox.drain()

    newest, oldest = shop.read("/record-versions/stripe/invoice/in_0")["items"]

    assert newest["changes"] == [{"path": "status", "before": "paid", "after": "void"}]
    assert (oldest["event"]["event_id"], oldest["changes"]) == ("evt_0", None)


def test_a_paused_step_waits_until_it_is_resumed(shop):
    shop.broken = False
    shop.operator.post("/steps/*/pause")
    shop.send(3)

    assert [(s["name"], s["paused"]) for s in shop.read("/steps")["items"]] == [("fulfil", True)]
    assert shop.operator.post("/steps/fulfill/resume").status_code == 404
    shop.operator.post("/steps/fulfil/resume")
    assert shop.states()[-1] == "done"


def test_a_source_shows_its_traffic_and_never_its_secret(shop):
    [source] = shop.read("/sources")["items"]

    assert source["url"] == "http://hookkeeper.test/hooks/stripe"
    assert source["last_delivery_at"] is not None
    assert shop.read("/sources/stripe") == source | {
        "secrets_used_at": [source["last_delivery_at"]]
    }
    assert (source["events"], source["last_24_hours"]["received"]) == ({"dead": 3}, 3)
    assert "whsec_" not in str(source)
    assert sum(shop.read("/trends", metric="failed")["sources"]["stripe"]) == 3
