import signal

import httpx
import pytest

from hookkeeper.demo.servers import free_port
from hookkeeper.testing import SECRET, stripe_event
from tests.ops.support import LEDGER, Traffic, count, has_ended
from tests.support import access
from tests.support.events import paid
from tests.support.installation import eventually

SLOW = """
import pathlib, time

@handler("stripe", "invoice.voided")
def slow(event, ctx):
    pathlib.Path("started").touch()
    while not pathlib.Path("go-on").exists():
        time.sleep(0.02)
"""
SLOW_TO_CHECK = """
import pathlib, time

pathlib.Path("checking").touch()
while not pathlib.Path("go-on").exists():
    time.sleep(0.02)
"""


def test_a_reload_takes_new_secrets_and_handlers_and_refuses_no_delivery(install, setup, tmp_path):
    (tmp_path / "next-secret").touch()
    sources = {"stripe": {"provider": "stripe", "secrets": ["file:next-secret", SECRET]}}
    site = install(handlers=LEDGER, sources=sources, workers=1, **setup)
    server, config = site.start(), tmp_path / "hookkeeper.toml"
    valid = config.read_text()

    def reload(outcome, times=1):
        server.send_signal(signal.SIGHUP)
        eventually(lambda: site.output.count(outcome) == times)
        traffic.wait_for(20)

    with Traffic(site) as traffic:
        traffic.wait_for(20)
        config.write_text(f"wokers = 2\n{valid}")
        reload("wokers: unknown key")
        config.write_text("")
        reload("reload refused", times=2)
        config.write_text(valid)
        (tmp_path / "shop.py").write_text("def broken(:")
        reload("SyntaxError")
        (tmp_path / "shop.py").write_text(LEDGER.replace('["currency"])', '["currency"], "new")'))
        (tmp_path / "next-secret").write_text("whsec_rotated\n")
        reload('"reloaded"')

    assert traffic.statuses.keys() == {200}
    site.configure(
        sources={"stripe": {"provider": "stripe", "secrets": ["whsec_rotated"]}}, **setup
    )
    assert site.send("stripe", paid("last")).status_code == 200
    eventually(lambda: count(site, "events WHERE state = 'done'") == len(traffic.accepted) + 1)
    actions = dict(site.query("SELECT reference, action FROM ledger_entries"))
    assert (actions["in_1"], actions["in_last"]) == ("payment", "new")
    assert count(site, "attempts") == count(site, "ledger_entries") == len(traffic.accepted) + 1
    assert site.stop() == [0]


def test_sigterm_or_ctrl_c_finishes_what_was_started_and_exits_0(install, setup, tmp_path):
    site = install(handlers=LEDGER + SLOW, workers=2, **setup)
    server = site.start()
    site.send("stripe", stripe_event("invoice.voided", {"id": "in_slow"}, id="evt_slow"))
    eventually((tmp_path / "started").exists)

    with Traffic(site) as traffic:
        traffic.wait_for(50)
        if setup:
            server.terminate()
        else:
            for process in [*server.children(recursive=True), server]:
                process.send_signal(signal.SIGINT)
        # The port closes at once, although a handler is still at work.
        eventually(lambda: "ConnectError" in traffic.statuses)
    (tmp_path / "go-on").touch()

    assert server.wait(60) == 0
    assert site.state("evt_slow") == "done"
    assert "gunicorn" not in site.output
    stored = {event_id for (event_id,) in site.query("SELECT event_id FROM events")}
    assert stored == traffic.accepted | {"evt_slow"}
    assert count(site, "steps WHERE state = 'processing'") == count(site, "processes") == 0


def test_a_worker_that_is_told_to_stop_while_it_starts_does_stop(install, setup, tmp_path):
    slow_to_import = f"""
import multiprocessing, os, time

if multiprocessing.current_process().name == "worker":
    os.mkdir("importing")
    while "stopping" not in open("output.log").read():
        time.sleep(0.02)
    time.sleep(0.2)
{LEDGER}"""
    site = install(handlers=slow_to_import, workers=1, **setup)
    site.start("worker")
    eventually((tmp_path / "importing").exists)

    assert site.stop() == [0]
    assert "killed" not in site.output


def start_slowly(install):
    """Return it while it is checking its handlers, which lasts until there is a file `go-on`."""
    site = install(handlers=SLOW_TO_CHECK, workers=1)
    server = site.start("worker")
    eventually((site.folder / "checking").exists)
    return site, server


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_before_any_role_has_started_exits_0_and_leaves_nothing(install, number):
    _, server = start_slowly(install)
    [checker] = server.children()

    server.send_signal(number)

    assert server.wait(60) == 0
    eventually(lambda: has_ended(checker))


def test_a_reload_adds_a_source_but_not_under_a_renamed_ones_first_name(install):
    site = install(sources={"billing": {"provider": "stripe", "renamed_from": "stripe"}})
    server, config = site.start(), site.folder / "hookkeeper.toml"
    valid = config.read_text().replace('renamed_from = "stripe"', "")

    for name, outcome in (("stripe", "that source is now billing"), ("shop", '"reloaded"')):
        config.write_text(f'{valid}\n[sources.{name}]\nprovider = "stripe"\nsecrets = ["{SECRET}"]')
        server.send_signal(signal.SIGHUP)
        eventually(lambda outcome=outcome: outcome in site.output)

    statuses = [site.http.post(f"/hooks/{name}").status_code for name in ("stripe", "shop")]
    assert statuses == [404, 401]


def test_the_check_of_a_reload_does_not_outlive_the_supervisor(install):
    site = install(handlers=LEDGER, workers=1)
    server = site.start()
    eventually(lambda: site.query("SELECT 1 FROM processes WHERE role = 'worker'"))
    (site.folder / "shop.py").write_text(SLOW_TO_CHECK)
    server.send_signal(signal.SIGHUP)
    eventually((site.folder / "checking").exists)
    children = server.children()

    server.kill()

    eventually(lambda: all(map(has_ended, children)))


def test_a_reload_during_start_up_waits_for_its_end(install):
    site, server = start_slowly(install)

    server.send_signal(signal.SIGHUP)
    (site.folder / "go-on").touch()

    eventually(lambda: server.poll() is not None or '"reloaded"' in site.output)
    assert site.stop() == [0]


def test_a_dashboard_with_its_own_address_is_not_served_on_the_public_one(install):
    private = f"127.0.0.1:{free_port()}"
    site = install(dashboard_bind=private, public_url="https://hooks.example.com")
    server = site.start("web")
    token = {"Authorization": f"Bearer {access.token(site)}"}

    assert site.send("stripe", paid(1)).status_code == 200
    assert site.http.get("/readyz").status_code == 200
    for path in ("/login", "/metrics", "/api/v1/stats", "/hooks/%2e%2e/login"):
        assert site.http.get(path, headers=token | {"Host": private}).status_code == 404
    with httpx.Client(base_url=f"http://{private}", headers=token, trust_env=False) as inside:
        assert inside.get("/api/v1/stats").json()["events"]["pending"] == 1
    assert f"Dashboard: http://{private}/" in site.output

    site.configure()
    server.send_signal(signal.SIGHUP)
    eventually(lambda: "dashboard_bind: changing this takes a restart" in site.output)
    assert site.http.get("/login").status_code == 404


def test_a_worker_that_restarts_runs_the_code_that_was_checked(install, tmp_path):
    crashing = """
import os
from hookkeeper import handler
from tariffs import words

@handler("stripe", "invoice.paid", timeout=200)
def fulfil(event, ctx):
    if not os.path.exists("crashed"):
        os.mkdir("crashed")
        os._exit(1)
    ctx.ledger.post("in_1", 1, "eur", words.ACTION)
"""
    (tmp_path / "tariffs").mkdir()
    (tmp_path / "tariffs/words.py").write_text("ACTION = 'checked'")
    site = install(handlers=crashing, workers=1, lease_seconds=1)
    server = site.start()
    (tmp_path / "tariffs/words.py").write_text("ACTION = 'half released'")
    (tmp_path / "shop.py").write_text("def broken(:")
    server.send_signal(signal.SIGHUP)
    eventually(lambda: "reload refused" in site.output)

    site.send("stripe", paid(1))

    assert eventually(lambda: site.query("SELECT action FROM ledger_entries")) == [("checked",)]
    assert site.stop() == [0]
    assert '"stopping","within_seconds":210' in site.output
