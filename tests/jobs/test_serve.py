from hookkeeper.testing import stripe_event
from tests.support.installation import eventually

LEDGER = """
from hookkeeper import handler

@handler("stripe", "invoice.paid")
def fulfil(event, ctx):
    ctx.ledger.post(event.object["id"], event.object["amount_paid"], event.object["currency"])
"""


def paid(number):
    invoice = {"id": f"in_{number}", "amount_paid": 100, "currency": "eur", "status": "paid"}
    return stripe_event("invoice.paid", invoice, id=f"evt_{number}")


def test_a_delivery_is_stored_handled_and_recorded_once(install, setup):
    site = install(handlers=LEDGER, **setup)
    site.start()

    assert [site.send("stripe", paid(1)).status_code for _ in range(3)] == [200] * 3

    eventually(lambda: site.state("evt_1") == "done", 10)
    assert site.query("SELECT reference, amount FROM ledger_entries") == [("in_1", 100)]
    assert site.query("SELECT object_id, status FROM records") == [("in_1", "paid")]
    assert site.query("SELECT count FROM duplicates") == [(2,)]
    assert site.stop() == [0]
