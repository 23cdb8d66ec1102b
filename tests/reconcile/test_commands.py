"""The real commands and processes."""

import json
import subprocess
import sys

from hookkeeper.reconcile import nightly
from hookkeeper.store import schema
from tests.doubles.listing import iso
from tests.doubles.rest import PaddleDouble
from tests.reconcile.conftest import DAY, HOUR, NOW, found
from tests.support.destination import Application
from tests.support.installation import eventually

HANDLERS = """
from hookkeeper import handler

@handler("pay", "charge.succeeded")
def book(event, ctx):
    ctx.ledger.post(event.object["id"], event.object["amount"], event.object["currency"])
"""


def sources(stripe, **reconcile):
    keys = {"provider": "stripe", "api_key": stripe.api_key, "api_base": stripe.url}
    return {"pay": keys | {"reconcile": {"settle_seconds": 0, "objects": ["charge"], **reconcile}}}


def test_history_fires_handlers_only_when_asked_and_the_exit_code_tells(install, setup, stripe):
    site = install(handlers=HANDLERS, sources=sources(stripe), **setup)
    site.start()
    old = [stripe.create("charge", at=NOW - HOUR) for _ in range(2)]
    site.send("pay", first := stripe.create("charge").event)
    eventually(lambda: site.state(first["id"]) == "done")

    declined = site.run("reconcile", "pay", "--from", "2h", input="n\n")
    assert "2 events would be backfilled and 2 handlers would fire" in declined.stderr
    assert (declined.returncode, site.query("SELECT * FROM runs")) == (2, [])

    done = site.run("reconcile", "pay", "--from", "2h", "--yes", "--json")
    assert found(json.loads(done.stdout)) == {
        ("events", "missed_event", change.event["id"], "repaired") for change in old
    }
    assert (done.returncode, site.query("SELECT count(*) FROM ledger_entries")) == (0, [(3,)])

    stripe.update(old[0].id, event=None, status="failed")
    left_open = site.run("reconcile", "pay")
    assert (left_open.returncode, "In question: $20.00" in left_open.stdout) == (1, True)


def test_a_killed_run_reads_as_partial_and_the_next_command_resumes_it(install, stripe):
    start = {"start_at": "2020-01-01T00:00:00Z", "events": ["*"], "lookback_days": 20}
    site = install(sources=sources(stripe, **start), lease_seconds=1)
    stripe.create_many("charge", [{"created": NOW - DAY}] * 450)
    imported = site.run("import", "pay")
    assert (imported.returncode, imported.stdout) == (0, "charge: 450\n")
    assert site.query("SELECT count(*) FROM diffs UNION SELECT count(*) FROM events") == [(0,)]

    command = [sys.executable, "-m", "hookkeeper", "reconcile", "pay"]
    stripe.requests.clear()
    with subprocess.Popen(command, cwd=site.folder) as victim:
        stripe.before_answer = lambda _: (
            sum(asked.path == "/v1/charges" for asked in stripe.requests) == 3 and victim.kill()
        )
        eventually(victim.poll)
    assert site.query("SELECT status FROM runs") == [("partial",)]

    resumed = site.run("reconcile", "pay", "--json")

    report = json.loads(resumed.stdout)
    assert (report["id"], report["diffs"], report["totals"][0]["local_count"]) == (1, [], 450)
    assert sum("starting_after" in asked.query for asked in stripe.requests) == 4 + 1
    # Stripe keeps 30 days of events, and this source claims to be years old.
    assert (resumed.returncode, len(report["not_checked"])) == (3, 1)


def test_with_no_worker_the_command_sees_its_backfills_through(install, stripe, closing):
    noisy = HANDLERS + '    print("Booked.")\n'
    shop = closing(Application()).destination(sources=["pay"])
    config = {"sources": sources(stripe, events=["*"]), "destinations": {"shop": shop}}
    site = install(handlers=noisy, **config)
    lost = [stripe.create("charge", at=NOW - HOUR) for _ in range(2)]

    done = site.run("reconcile", "pay", "--from", "2h", "--yes", "--json")

    report = json.loads(done.stdout)
    assert found(report) == {("events", "missed_event", c.event["id"], "repaired") for c in lost}
    assert (done.returncode, report["notes"]) == (0, [])
    assert site.query("SELECT count(*) FROM ledger_entries") == [(2,)]


def test_with_no_worker_a_handler_that_hangs_costs_only_its_own_event(install, stripe):
    hanging = HANDLERS + '    while event.object["amount"] == 13: __import__("time").sleep(1)\n'
    config = {"sources": sources(stripe, events=["*"]), "handler_timeout_seconds": 0.5}
    site = install(handlers=hanging, **config)
    bad, good = (stripe.create("charge", at=NOW - HOUR + n, amount=13 + n) for n in range(2))

    done = site.run("reconcile", "pay", "--from", "2h", "--yes", "--json")

    assert done.returncode == 1
    assert found(json.loads(done.stdout)) == {
        ("events", "missed_event", bad.event["id"], "open"),
        ("events", "missed_event", good.event["id"], "repaired"),
    }


def test_serve_makes_up_for_a_missed_night_with_another_provider(install, closing):
    paddle = closing(PaddleDouble())
    keys = {"provider": "paddle", "api_key": paddle.api_key, "api_base": paddle.url}
    keys["reconcile"] = {"events": ["*"], "start_at": iso(NOW - DAY)}
    site = install(sources={"pay": keys})
    lost = paddle.add_event(at=NOW - HOUR)
    with site.app.app_context():  # As a scheduler left it, many nights ago.
        schema.migrate()
        nightly.submit_due(site.settings, NOW - 5 * DAY)

    site.start()

    eventually(lambda: site.query("SELECT 1 FROM runs WHERE finished_at IS NOT NULL"))
    assert site.query("SELECT actor, status, found FROM runs") == [("nightly", "complete", 1)]
    eventually(lambda: site.state(lost["event_id"]) == "recorded")
