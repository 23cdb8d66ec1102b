"""Long waits, bursts, strangers and cleanups, met by the real server."""

from itertools import pairwise

import pytest
import redis
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from hookkeeper import clock
from hookkeeper.demo.servers import Redis
from hookkeeper.operations.retention import Pruner
from hookkeeper.store import driver
from hookkeeper.store.database import db
from tests.ops.support import DAY, LEDGER
from tests.providers.support import changed
from tests.receiver.support import deliver, new_id, rejection, signed
from tests.support import access
from tests.support.events import paid
from tests.support.installation import Installation, eventually

STUCK = """
import pathlib, time
from hookkeeper import handler

@handler("crm", "*")
def stick_the_first_time(event, ctx):
    if not pathlib.Path("stuck").exists():
        pathlib.Path("stuck").touch()
        time.sleep(600)
"""


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def web(request, tmp_path_factory):
    """It has no worker until a test starts one. The tests' own address is a trusted proxy."""
    config = {"receiver": {"processes": 1, "trusted_proxies": ["127.0.0.1"]}, "workers": 1}
    if request.param == "postgres":
        config["database_url"] = request.getfixturevalue("postgres").create_database()
    sources = {
        "stripe": {"provider": "stripe", "tolerance_seconds": 2},
        "listed": {"provider": "stripe", "allowed_ips": ["192.0.2.0/24"]},
        "limited": {"provider": "github", "rate_per_second": 0.001},
    }
    with Installation(tmp_path_factory.mktemp("web"), LEDGER, sources=sources, **config) as site:
        site.start("web")
        yield site


def test_only_the_address_that_a_trusted_proxy_saw_is_allowed_in(web):
    def status(forwarded_for):
        return deliver(web, changed(signed(web, "listed"), x_forwarded_for=forwarded_for))

    assert [status("192.0.2.7"), status("198.51.100.1, 192.0.2.7")] == [200, 200]
    assert status("192.0.2.7, 198.51.100.1") == 403
    assert "198.51.100.1" in rejection(web, "listed", "address")
    assert status(None) == 403


def test_a_client_that_is_no_trusted_proxy_cannot_name_its_own_address(install):
    site = install(sources={"s": {"provider": "stripe", "allowed_ips": ["192.0.2.0/24"]}})
    site.start("web")

    assert deliver(site, changed(signed(site, "s"), x_forwarded_for="192.0.2.7")) == 403
    assert "127.0.0.1" in rejection(site, "s", "address")


def test_forgeries_use_up_no_rate_and_what_is_over_it_can_be_admitted(web):
    for _ in range(20):
        assert deliver(web, changed(signed(web, "limited"), x_hub_signature_256="sha256=0")) == 401
    first, second = (signed(web, "limited", event_id=name) for name in ("within", "over"))

    assert [deliver(web, first), deliver(web, second)] == [200, 429]
    assert "It is authentic" in rejection(web, "limited", "rate")
    assert "New events: 1." in web.run("rejections", "verify", "limited", "--admit").stdout
    assert web.state("over")


def test_an_event_is_handled_although_its_signature_has_gone_stale_in_the_queue(web):
    request = signed(web, "stripe", paid("late"))
    assert deliver(web, request) == 200
    eventually(lambda: deliver(web, request) == 401)
    assert web.state("evt_late") == "pending"

    web.start("worker")
    eventually(lambda: web.state("evt_late") == "done")


def test_a_cleanup_goes_in_small_batches_and_deliveries_are_stored_between_them(install, setup):
    site = install(sources={"crm": {"provider": "hubspot"}}, workers=1, **setup)
    site.start()
    site.send("crm", [{"eventId": number} for number in range(300)])
    eventually(lambda: not site.query("SELECT 1 FROM events WHERE state <> 'recorded'"))

    pruner, dropped = Pruner(site.settings, clock.now() + 100 * DAY), [0]
    with site.app.app_context():
        for _ in pruner.run():
            dropped.append(pruner.payloads)
            assert site.send("crm", [{"eventId": new_id()}]).status_code == 200
    assert dropped[-1] >= 300
    assert max(after - before for before, after in pairwise(dropped)) <= 100


def test_a_burst_puts_no_payload_and_no_job_per_event_in_redis(install, closing):
    url = closing(Redis()).url
    site = install(handlers=STUCK, sources={"crm": {"provider": "hubspot"}}, redis_url=url)
    burst = [{"eventId": number, "note": new_id()} for number in range(2000)]
    site.start()

    assert site.send("crm", burst).status_code == 200
    eventually((site.folder / "stuck").exists)
    with redis.Redis.from_url(url) as server:
        assert 0 < len(server.keys("rq:job:*")) < 10
        assert sum(server.memory_usage(key) or 0 for key in server.keys("*")) < 30_000


@pytest.mark.parametrize("path", ["/", "/events", "/dead-letters", "/api/v1/stats"])
def test_counts_that_time_out_are_unavailable_and_never_zero(sandbox, monkeypatch, path):
    viewer = (access.api if path.startswith("/api/") else access.signed_in)(sandbox, "viewer")
    execute = driver.execute

    def time_out(statement):
        if "event_counts" in statement:
            raise OperationalError(statement, None, TimeoutError())
        return statement

    monkeypatch.setattr(driver, "execute", lambda on, sql, *rest: execute(on, time_out(sql), *rest))
    with sandbox.app.app_context():
        event.listen(db.engine, "before_cursor_execute", lambda _, __, sql, *rest: time_out(sql))
    reply = viewer.get(path)
    assert (reply.status_code, "not answering" in reply.text) == (503, True)
