import pytest

from tests.desk.shop import HANDLERS, deliver, mend
from tests.support import access
from tests.support.installation import eventually


def count(site, state):
    return site.query("SELECT count(*) FROM events WHERE state = :state", state=state)[0][0]


@pytest.fixture
def site(install):
    return install(handlers=HANDLERS, timezone="Europe/Paris", workers=1, lease_seconds=2)


def test_it_replays_with_workers_and_without_and_says_what_it_understood(site):
    site.start()
    for number in range(3):
        deliver(site, f"evt_{number}", fault="shop")
    eventually(lambda: count(site, "dead") == 3)
    mend(site, "shop")

    by_id = site.run("replay", "evt_1")
    assert "Replayed 1 of 1. Now: 1 done." in by_id.stdout
    assert "No worker" not in by_id.stdout
    site.stop()

    unconfirmed = site.run("replay", "--state", "dead", "--from", "2020-03-02 09:00", input="")
    assert "from 2020-03-02 09:00:00+01:00 to now (Europe/Paris): 2 to replay" in unconfirmed.stdout
    assert (unconfirmed.returncode, count(site, "dead")) == (2, 2)
    unknown = site.run("replay", "evt_0", "evt_9")
    assert "No event has the id evt_9" in unknown.stderr

    alone = site.run("replay", "--from", "2h", "--yes")
    assert "Replayed 3 of 3. Now: 3 done." in alone.stdout
    assert site.query("SELECT count(*) FROM ledger_entries") == [(3,)]


def test_it_stops_if_its_own_worker_cannot_start(site):
    site.start()
    deliver(site, "evt_1", fault="shop")
    eventually(lambda: count(site, "dead"))
    site.stop()
    with (site.folder / "shop.py").open("a") as handlers:
        handlers.write("\nPath('imported').touch(exist_ok=False)\n")

    run = site.run("replay", "evt_1")

    assert (run.returncode, "no worker could start" in run.stderr) == (2, True), run.stderr
    assert count(site, "dead") == 1


def test_a_bulk_replay_survives_the_death_of_every_process(site):
    site.start()
    for number in range(30):
        deliver(site, f"evt_{number}", fault="shop", takes=0.05)
    eventually(lambda: count(site, "dead") == 30)
    mend(site, "shop")
    operator = access.signed_in(site, "operator")
    preview = operator.post("/bulk", data={"action": "replay", "state": "dead"}).headers["location"]
    operator.post(f"{preview}/start")
    eventually(lambda: count(site, "done"))

    site.kill()
    site.start("worker")

    eventually(lambda: count(site, "done") == 30)
    assert site.query("SELECT count(*) FROM audit_log WHERE action = 'replay'") == [(30,)]
