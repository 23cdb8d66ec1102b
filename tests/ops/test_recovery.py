"""The procedures in docs/backup.md and docs/retention.md, through the real commands."""

import re
import shlex
import time

from hookkeeper.testing import stripe_event
from tests.ops.support import LEDGER, Traffic, count
from tests.support.events import paid
from tests.support.installation import Installation, eventually

SHOP = """
import sqlalchemy
from hookkeeper import handler

shop = sqlalchemy.create_engine("sqlite:///{folder}/shop.db")

def note(name, text):
    with open("{folder}/" + name, "a") as file:
        print(text, file=file)

@handler("stripe", "charge.succeeded")
def fulfil(event, ctx):
    charge = event.object["id"]
    ctx.ledger.post(charge, 100, "eur")
    ctx.once_in(shop, "grant", charge, lambda connection: note("granted", charge))
    ctx.once("receipt", charge, lambda key: note("receipts", key))
"""


def succeeds(site, *arguments):
    run = site.run(*arguments, timeout=120)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_after_a_restore_the_gap_is_reconciled_and_only_once_effects_repeat(
    install, closing, stripe_double, tmp_path
):
    source = {"provider": "stripe", "api_key": stripe_double.api_key, "api_base": stripe_double.url}
    start = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 3600))
    source["reconcile"] = {"events": ["charge.succeeded"], "objects": [], "start_at": start}
    config = {"handlers": SHOP.format(folder=tmp_path), "sources": {"stripe": source}, "workers": 1}
    lost = install(**config)
    lost.start()

    def charge(minutes_ago):
        at = int(time.time()) - 60 * minutes_ago
        event = stripe_double.create("charge", at=at, event="charge.succeeded").event
        lost.send("stripe", event)
        eventually(lambda: lost.state(event["id"]) == "done")

    charge(30)
    succeeds(lost, "backup", "night.backup")
    charge(20)
    lost.kill()

    (tmp_path / "new").mkdir()
    site = closing(Installation(tmp_path / "new", **config))
    site.start()  # As a service manager may, before anyone has restored.
    site.http.get("/login")
    site.stop()
    advice = succeeds(site, "restore", "../night.backup")
    serve, reconcile, resume = map(shlex.split, re.findall(r"^  hookkeeper (.+)", advice, re.M))
    site.start(*serve)
    report = site.run(*reconcile, timeout=120)
    assert report.returncode == 1, report.stdout + report.stderr
    assert count(site, "events") == 2
    assert count(site, "ledger_entries") == 1

    succeeds(site, *resume)
    eventually(lambda: count(site, "events WHERE state = 'done'") == 2)

    assert count(site, "ledger_entries") == 2
    assert len((tmp_path / "granted").read_text().split()) == 2
    first, second, repeated = (tmp_path / "receipts").read_text().split()
    assert first != second == repeated
    assert "already holds data" in site.run("restore", "../night.backup").stderr


def test_a_backup_under_load_is_consistent_and_has_all_that_was_accepted_before_it(
    install, database_url, closing, tmp_path
):
    site = install(handlers=LEDGER, workers=1, database_url=database_url)
    site.start()

    with Traffic(site, senders=1) as traffic:
        traffic.wait_for(50)
        before = traffic.accepted
        assert "Verified" in succeeds(site, "backup", "--verify", "backups/")

    assert traffic.statuses.keys() == {200}
    [file] = tmp_path.glob("backups/*.backup")
    (tmp_path / "copy").mkdir()
    copy = closing(Installation(tmp_path / "copy", database_url=f"sqlite:///{file}"))
    assert before <= {event_id for (event_id,) in copy.query("SELECT event_id FROM events")}


def test_the_move_waits_for_a_stop_and_the_old_file_then_refuses_to_start(install, postgres):
    site, url = install(), postgres.create_database()
    site.start("web")
    site.send("stripe", paid(1))
    eventually(lambda: count(site, "processes"))
    assert "Stop it first" in site.run("move-to-postgres", url).stderr
    site.stop()

    assert "events: 1" in succeeds(site, "move-to-postgres", url)

    assert "moved to PostgreSQL" in site.run("migrate").stderr
    site.configure(database_url=url)
    assert site.state("evt_1") == "pending"


def test_erase_shows_a_preview_and_changes_nothing_unless_told(install):
    site, email = install(), "customer-12@example.com"
    site.start("web")
    site.send("stripe", stripe_event("customer.created", {"id": "cus_12", "email": email}))

    unconfirmed = site.run("erase", email, input="")
    assert (unconfirmed.returncode, count(site, "payloads")) == (2, 1)
    assert "Events: 1" in unconfirmed.stdout

    succeeds(site, "erase", email, "--yes")
    assert count(site, "payloads") == 0
