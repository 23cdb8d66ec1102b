import csv
import re
import socket
from contextlib import contextmanager

import httpx
import psutil

from hookkeeper.demo.installation import THIS_HOOKKEEPER
from hookkeeper.demo.servers import Program, free_port
from tests.support.browsing import sign_in
from tests.support.installation import eventually


@contextmanager
def running_demo(*options, until, env=None):
    """Yield a signed-in client once the demo has printed `until`, and check that it cleans up."""
    with Program(*THIS_HOOKKEEPER, "demo", *options, env=env) as demo:
        eventually(lambda: until in demo.log() or not demo.is_running, seconds=120)
        assert demo.is_running, demo.log()
        login = dict(re.findall(r"^  (Dashboard|Email|Password) +(\S+)$", demo.log(), re.MULTILINE))
        started = psutil.Process(demo.process.pid).children(recursive=True)
        with httpx.Client(base_url=login["Dashboard"], timeout=60, trust_env=False) as browser:
            sign_in(browser, login["Email"], login["Password"])
            yield browser, started
    assert psutil.wait_procs(started, timeout=30)[1] == []


def links(browser, **filters):
    page = browser.get("/events", params=filters).raise_for_status()
    return set(re.findall(r'href="(/events/\d+)"', page.text))


def test_the_demo_has_dead_letters_that_a_replay_fixes_and_every_kind_of_difference(tmp_path):
    env = {"TMPDIR": str(tmp_path)}
    with running_demo(f"--port={free_port()}", until="Ctrl-C", env=env) as (browser, _):
        receipts = links(browser, state="dead", type="charge.succeeded")
        assert len(receipts) == 5
        for link in receipts:
            assert "The simulated mail service answered 503." in browser.get(link).text
            browser.post(f"{link}/act", data={"action": "replay"})
        eventually(lambda: receipts <= links(browser, state="done", type="charge.succeeded"))

        assert len(links(browser, state="held")) == 1
        assert "are simulated" in browser.get("/").text
        export = browser.get("/reconciliation/runs/1/csv").content.decode("utf-8-sig")
        report = csv.DictReader(export.splitlines())
        assert {(row["against"], row["row"]) for row in report if row["first_seen"]} == {
            ("events", "missed_event"),
            ("records", "missing_locally"),
            ("records", "fields_differ"),
            ("table", "missing_locally"),
            ("table", "missing_at_provider"),
            ("table", "fields_differ"),
        }
    assert list(tmp_path.iterdir()) == []


def test_the_demo_runs_on_a_redis_of_its_own_and_avoids_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with running_demo("--rq", f"--port={port}", until="bought things") as (browser, started):
            assert browser.base_url.port != port
            assert len(links(browser, state="done")) > 20
            assert any(process.name().endswith("-server") for process in started)
