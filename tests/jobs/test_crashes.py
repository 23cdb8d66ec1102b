"""Real workers, which handlers kill, hang and hold up."""

import pytest

from hookkeeper.demo.servers import Redis
from tests.support.destination import Application
from tests.support.events import paid
from tests.support.installation import eventually

HANDLERS = """
import os, pathlib, re, signal, time
from hookkeeper import handler

def wait_for(name):
    while not pathlib.Path(name).exists():
        time.sleep(0.02)

@handler("stripe", "invoice.paid")
def fulfil(event, ctx):
    ctx.ledger.post(event.object["id"], 100, "eur")
    match event.event_id:
        case "evt_kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "evt_spin":
            re.match("(a+)+$", "a" * 99 + "b")  # Stuck in C, with Python's lock held.
        case "evt_wait":
            wait_for("go")
        case "evt_busy":
            while not pathlib.Path("go").exists():
                sum(range(10**8))  # Python's lock is free only between these calls.

@handler("stripe", "invoice.hung", timeout=0.3)
def hang(event, ctx):
    while True:
        try:
            time.sleep(1)
        except BaseException:
            pass

@handler("stripe", "invoice.slow", name="slow-1")
@handler("stripe", "invoice.slower", name="slow-2")
def slow(event, ctx):
    wait_for("go")

@handler("stripe", "invoice.once", timeout=1)
def once(event, ctx):
    def send(key):
        with open("sent", "a") as sent:
            print(key, file=sent)
        if len(pathlib.Path("sent").read_text().split()) == 1:
            os.kill(os.getpid(), signal.SIGKILL)
    ctx.once("send-receipt", "in_1", send)
"""


def count(site, state):
    return site.query("SELECT count(*) FROM events WHERE state = :state", state=state)[0][0]


def attempts(site, event_id):
    return site.query(
        """SELECT outcome, error_class FROM attempts JOIN events ON id = event_pk
        WHERE event_id = :id ORDER BY token""",
        id=event_id,
    )


def start_with_backlog(site, events):
    """With the events already waiting, the workers take them in batches."""
    site.start("web")
    for event in events:
        assert site.send("stripe", event).status_code == 200
    return site.start("worker")


@pytest.mark.parametrize("poison", ["kill", "spin"])
def test_an_event_that_ends_its_worker_is_isolated_at_no_cost_to_others(install, setup, poison):
    site = install(handlers=HANDLERS, lease_seconds=1, retry_delays=[], workers=1, **setup)

    start_with_backlog(site, [paid(n) for n in (*range(10), poison, *range(10, 20))])

    eventually(lambda: (count(site, "done"), site.state(f"evt_{poison}")) == (20, "dead"))
    assert attempts(site, f"evt_{poison}") == [("interrupted", "WorkerLost")] * 4
    assert site.query("SELECT max(failures), count(*) FROM steps") == [(0, 21)]
    assert site.query("SELECT count(*) FROM ledger_entries") == [(20,)]


def test_a_handler_past_its_time_limit_is_ended_and_shows_where_it_was(install, setup):
    site = install(handlers=HANDLERS, retry_delays=[0] * 9, **setup)
    site.start()

    site.send("stripe", paid(1) | {"type": "invoice.hung"})

    eventually(lambda: site.state("evt_1") == "dead")
    assert attempts(site, "evt_1") == [("failed", "HandlerTimeout")] * 4
    assert "in hang" in site.query("SELECT traceback FROM attempts")[0][0]


def test_a_long_step_keeps_its_lease_and_lets_its_batch_go(install, setup):
    site = install(handlers=HANDLERS, lease_seconds=3, **setup)
    start_with_backlog(site, [paid(n) for n in (*range(20), "wait", *range(20, 40))])
    eventually(lambda: count(site, "done") == 40 and site.state("evt_wait") == "processing")

    lease = "SELECT max(lease_until) FROM steps"
    [(first,)] = site.query(lease)
    eventually(lambda: site.query(lease)[0][0] > first + 3)
    (site.folder / "go").touch()

    eventually(lambda: site.state("evt_wait") == "done")
    assert attempts(site, "evt_wait") == [("succeeded", None)]


def test_a_busy_handler_does_not_keep_the_write_lock_from_others(install):
    site = install(handlers=HANDLERS, workers=1)
    start_with_backlog(site, [paid(n) for n in (*range(200), "busy")])

    def batch_is_released():
        assert site.send("stripe", paid(0)).status_code == 200
        return count(site, "done") == 200

    eventually(batch_is_released)
    assert site.state("evt_busy") == "processing"


def test_slow_handlers_leave_a_worker_for_the_rest(install, setup):
    site = install(handlers=HANDLERS, **setup)
    site.start()
    for number in range(10):
        site.send("stripe", paid(number) | {"type": "invoice.slow"})
    eventually(lambda: count(site, "processing") == 2)

    site.send("stripe", paid("quick"))

    eventually(lambda: site.state("evt_quick") == "done")
    assert (count(site, "processing"), count(site, "pending")) == (2, 8)


def test_a_slow_handler_leaves_the_last_place_to_another_that_waits(install):
    site = install(handlers=HANDLERS)
    events = [paid(number) | {"type": "invoice.slow"} for number in range(10)]
    start_with_backlog(site, [*events, paid("other") | {"type": "invoice.slower"}])

    eventually(lambda: site.state("evt_other") == "processing")
    assert count(site, "processing") <= 2


def test_a_kill_between_an_action_and_its_marker_repeats_it_under_the_same_key(install, setup):
    site = install(handlers=HANDLERS, lease_seconds=1, retry_delays=[], **setup)
    site.start()

    site.send("stripe", paid(1) | {"type": "invoice.once"})

    eventually(lambda: site.state("evt_1") == "done")
    first, second = (site.folder / "sent").read_text().split()
    assert first == second


def test_a_redis_that_is_down_or_wiped_only_delays_work(install, closing):
    redis = closing(Redis())
    site = install(handlers=HANDLERS, redis_url=redis.url)
    redis.stop()
    site.start()
    for number in range(2):
        assert site.send("stripe", paid(number)).status_code == 200
        redis.start()
        eventually(lambda: count(site, "done") == number + 1)  # noqa: B023
        redis.stop()

    assert site.stop() == [0]


def test_a_stop_lets_the_running_handler_finish_although_redis_is_down(install, closing):
    redis = closing(Redis())
    site = install(handlers=HANDLERS, redis_url=redis.url)
    serve = site.start()
    site.send("stripe", paid("wait"))
    eventually(lambda: site.state("evt_wait") == "processing")
    redis.stop()

    serve.terminate()
    eventually(lambda: not site.query("SELECT 1 FROM processes WHERE role = 'scheduler'"))
    (site.folder / "go").touch()

    assert site.stop() == [0]
    assert attempts(site, "evt_wait") == [("succeeded", None)]


def test_limits_hold_across_the_forwarders_of_two_machines(install, setup, closing):
    shop = closing(Application())
    site = install(destinations={"shop": shop.destination(rate_per_second=20)}, workers=1, **setup)
    site.start()
    site.start("worker")

    for number in range(30):
        site.send("stripe", paid(number))

    eventually(lambda: count(site, "done") == 30)
    [(first, last)] = site.query("SELECT min(started_at), max(started_at) FROM attempts")
    assert len(shop.received) == 30
    assert last - first > 1
