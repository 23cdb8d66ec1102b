from hookkeeper.store import doorbell, sql, wal
from hookkeeper.testing import Sandbox
from tests.support.events import paid


def test_new_events_ring_once_and_a_duplicate_does_not(sandbox, monkeypatch):
    monkeypatch.setattr(doorbell, "_bell", None)
    doorbell.install()
    assert not doorbell.wait(0)

    sandbox.send("stripe", paid(1))
    sandbox.send("stripe", paid(2))
    assert [doorbell.wait(0), doorbell.wait(0)] == [True, False]

    sandbox.send("stripe", paid(1))
    assert not doorbell.wait(0)


def test_sqlites_log_starts_over_after_a_checkpoint(closing):
    sandbox = closing(Sandbox())
    closing(sandbox.app.app_context())
    for number in (1, 2):
        sandbox.send("stripe", paid(number, padding="x" * 20_000_000))
    assert sql.run("PRAGMA wal_checkpoint(NOOP)")[0][1] > 9000

    wal.write_back_if_due()
    sandbox.send("stripe", paid(3))

    assert sql.run("PRAGMA wal_checkpoint(NOOP)")[0][1] < 100
