from hookkeeper.store import doorbell, sql, stalls, wal
from hookkeeper.store.database import db
from hookkeeper.testing import Sandbox
from tests.support.events import paid
from tests.support.installation import eventually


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


def test_a_session_that_stalls_inside_a_pipeline_loses_its_locks(postgres, closing):
    sandbox = closing(Sandbox(database_url=postgres.create_database()))
    closing(sandbox.app.app_context())
    frozen = db.engine.raw_connection()
    frozen.pgconn.enter_pipeline_mode()
    frozen.pgconn.send_query_params(b"SELECT pg_advisory_xact_lock(1)", None)
    frozen.pgconn.send_flush_request()
    frozen.pgconn.flush()

    def locks():
        return sql.run(
            """SELECT wait_event FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND datname = current_database()"""
        )

    eventually(lambda: locks() == [("ClientRead",)])
    stalls.end_stalled(60)
    assert locks()

    stalls.end_stalled(0)
    eventually(lambda: not locks())
    frozen.invalidate()
