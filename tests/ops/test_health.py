import threading

from prometheus_client.parser import text_string_to_metric_families

from hookkeeper.receiver import health
from hookkeeper.store import sql
from hookkeeper.store.database import on_sqlite, transaction
from tests.ops.support import count, execute, on_sqlite_only
from tests.support import access
from tests.support.events import paid
from tests.support.installation import eventually


def readiness(sandbox):
    return sandbox.app.test_client().get("/readyz").status_code


def scrape(sandbox):
    text = access.api(sandbox, "viewer").get("/metrics").raise_for_status().text
    families = text_string_to_metric_families(text)
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("hookkeeper_"), *s.labels.values()): s.value for s in samples}


def test_readyz_says_whether_a_delivery_could_be_stored(sandbox):
    assert readiness(sandbox) == 200
    assert count(sandbox, "payloads") == count(sandbox, "inbox") == 0

    execute(sandbox, "ALTER TABLE payloads RENAME TO elsewhere")
    assert sandbox.send("stripe", paid(1)).status_code == 503
    eventually(lambda: readiness(sandbox) == 503)
    assert sandbox.app.test_client().get("/healthz").status_code == 200

    execute(sandbox, "ALTER TABLE elsewhere RENAME TO payloads")
    eventually(lambda: readiness(sandbox) == 200)


def test_readyz_answers_while_the_database_is_locked(sandbox, monkeypatch):
    monkeypatch.setattr(health, "_PATIENCE_SECONDS", 0.1)
    locked, release = threading.Event(), threading.Event()

    def hold():
        with sandbox.app.app_context(), transaction():
            sql.run("SELECT 1" if on_sqlite() else "LOCK TABLE events")
            locked.set()
            release.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    locked.wait()
    status = readiness(sandbox)
    release.set()
    holder.join()

    assert status == 503
    eventually(lambda: readiness(sandbox) == 200)


def test_metrics_count_what_happened(sandbox):
    sandbox.handler("stripe", "invoice.paid")(lambda event, ctx: 1 / event.object["amount_paid"])
    for event in (paid(1), paid(1), paid(2), paid(3, amount=0)):
        sandbox.send("stripe", event)
    sandbox.app.test_client().post("/hooks/stripe", data="forged")
    sandbox.advance(20)
    assert scrape(sandbox)["oldest_due_seconds", "(inbox)"] >= 20
    sandbox.drain()

    metrics = scrape(sandbox)

    names = ("events_received", "duplicates", "rejections", "events_finished", "failures")
    assert [metrics[f"{name}_total", "stripe"] for name in names] == [3, 1, 1, 2, 1]
    assert metrics["events", "stripe", "retrying"] == 1
    assert metrics["event_delay_seconds_bucket", "10.0", "stripe"] == 0
    assert metrics["event_delay_seconds_bucket", "+Inf", "stripe"] == 2
    assert metrics["event_delay_seconds_sum", "stripe"] >= 40
    assert metrics["processes", "worker"] == 0


@on_sqlite_only
def test_no_sender_can_add_a_label_value(sandbox):
    before = scrape(sandbox).keys()

    sandbox.send("stripe", paid(1) | {"type": "made.up"})
    sandbox.app.test_client().post("/hooks/unknown", data="x")
    sandbox.drain()

    assert scrape(sandbox).keys() == before
    assert access.client(sandbox).get("/metrics").status_code == 401
