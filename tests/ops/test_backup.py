import sqlite3
from contextlib import closing as closed

import pytest
from sqlalchemy import select

from hookkeeper.errors import UserError
from hookkeeper.operations import backups
from hookkeeper.operations.moving import move_to_postgres
from hookkeeper.store import copying, lanes, schema, tasks
from hookkeeper.store.database import db, transaction
from hookkeeper.testing import Sandbox
from tests.ops.support import count, execute, on_sqlite_only
from tests.support import access
from tests.support.events import paid


def quietly(stage, share):
    assert 0 <= share <= 1


def fill(sandbox):
    """Give it rows of every type of column, and events in several states."""

    @sandbox.handler("stripe", "invoice.paid", name="fulfil")
    def fulfil(event, ctx):
        ctx.ledger.post(event.object["id"], 2**53 // event.object["amount_paid"], "eur")
        ctx.once("receipt", event.object["id"], lambda key: {"sent": "é\t\\N\n"})

    for event in (paid(1), paid(1), paid(2, amount=0), paid(3, livemode=False), b"\x00\xff"):
        sandbox.send("stripe", event)
    sandbox.drain()
    sandbox.send("stripe", paid(4))
    access.token(sandbox)
    with sandbox.app.app_context(), transaction():
        tasks.cancel(tasks.submit("bulk", {"a": [None, "\\u00e9"]}))
        tasks.submit("bulk", {})
    execute(sandbox, "DELETE FROM tasks WHERE id = 2")
    return sandbox


def everything(sandbox):
    with sandbox.app.app_context():
        return {
            table.name: db.session.execute(select(table).order_by(*table.primary_key)).all()
            for table in copying.tables()
            if table.name not in ("audit_log", "lanes")
        }


def back_up(sandbox, file):
    with sandbox.app.app_context():
        backups.back_up(file, "test", quietly)
    return file


def restore(sandbox, file):
    with sandbox.app.app_context():
        return backups.restore(file, "test", quietly)


@pytest.fixture
def backup(closing, tmp_path):
    return back_up(fill(closing(Sandbox())), tmp_path / "a b?#%20.backup")


@pytest.mark.parametrize("origin", ["sqlite", "postgres"])
def test_a_backup_of_either_database_restores_into_either(
    origin, sandbox, postgres, closing, tmp_path
):
    config = {"database_url": postgres.create_database()} if origin == "postgres" else {}
    original = fill(closing(Sandbox(**config)))
    file = back_up(original, tmp_path / "one.backup")

    contents = restore(sandbox, file)

    assert contents.counts["events"] == 5
    assert everything(sandbox) == everything(original)
    assert file.stat().st_mode & 0o777 == 0o600
    assert execute(sandbox, "SELECT action FROM audit_log ORDER BY id")[-1] == ("restore",)
    with sandbox.app.app_context(), transaction():
        assert tasks.submit("bulk", {}) == 3  # Not the id of the row that was deleted.


@on_sqlite_only
def test_a_restored_installation_runs_no_step_until_it_is_resumed(sandbox, backup):
    ran = []
    sandbox.handler("stripe", "invoice.paid", name="never-seen")(lambda e, ctx: ran.append(e))
    restore(sandbox, backup)

    sandbox.send("stripe", paid(5))
    sandbox.drain()
    assert ran == []

    with sandbox.app.app_context(), transaction():
        lanes.set_paused(lanes.EVERY, False)
    sandbox.drain()
    assert [event.event_id for event in ran] == ["evt_4", "evt_5"]


@on_sqlite_only
def test_nothing_is_overwritten(sandbox, backup):
    sandbox.send("stripe", paid(9))
    content = backup.read_bytes()

    with pytest.raises(UserError, match="already holds data"):
        restore(sandbox, backup)
    with pytest.raises(UserError, match="never overwritten"):
        back_up(sandbox, backup)

    assert count(sandbox, "events") == 1
    assert backup.read_bytes() == content


def test_a_restore_that_is_interrupted_leaves_the_database_empty(sandbox, backup, monkeypatch):
    def interrupt(stage, share):
        if stage == "Comparing payloads":
            raise KeyboardInterrupt

    monkeypatch.setattr(copying, "_ROWS_PER_REPORT", 1)
    with pytest.raises(KeyboardInterrupt), sandbox.app.app_context():
        backups.restore(backup, "test", interrupt)

    assert count(sandbox, "events") == 0
    assert restore(sandbox, backup).counts["events"] == 5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: b"", "not a backup"),
        (lambda content: b"\x1f\x8b" + content, "compressed"),
        ("DELETE FROM events WHERE id = 1", "counts of events differ"),
        ("DELETE FROM ledger_entries", "ledger's totals differ"),
        ("UPDATE payloads SET body = x'00'", "cut short"),
        ("DELETE FROM inbox", "no work waiting"),
        (f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'", "newer Hookkeeper"),
    ],
)
def test_verify_finds_damage_with_or_without_the_checksum(backup, damage, message):
    assert backups.verify(backup, quietly).checksummed
    if callable(damage):
        backup.write_bytes(damage(backup.read_bytes()))
    else:
        with closed(sqlite3.connect(backup, isolation_level=None)) as connection:
            connection.execute(damage)

    with pytest.raises(UserError, match="does not match"):
        backups.verify(backup, quietly)
    backup.with_name(f"{backup.name}.sha256").unlink()
    with pytest.raises(UserError, match=message):
        backups.verify(backup, quietly)
    assert list(backup.parent.iterdir()) == [backup]


def test_a_move_to_postgres_loses_nothing_and_closes_the_old_file(closing, postgres):
    old, url = fill(closing(Sandbox())), postgres.create_database()
    with old.app.app_context():
        move_to_postgres(url, "test", quietly)

    new = closing(Sandbox(database_url=url))
    assert everything(new) == everything(old)
    assert old.send("stripe", paid(5)).status_code == 503
    with old.app.app_context(), pytest.raises(UserError, match="moved to PostgreSQL"):
        schema.migrate()
    new.handler("stripe", "invoice.paid", name="fulfil")(lambda event, ctx: None)
    assert [new.send("stripe", paid(n)).status_code for n in (1, 5)] == [200, 200]
    new.drain()
    assert [new.event(f"evt_{n}").state for n in (4, 5)] == ["done", "done"]
    assert count(new, "events") == 6


def test_a_move_that_is_refused_leaves_the_old_file_working(closing, postgres):
    old, url = closing(Sandbox()), postgres.create_database()
    closing(Sandbox(database_url=url)).send("stripe", paid(1))

    with old.app.app_context(), pytest.raises(UserError, match="already holds data"):
        move_to_postgres(url, "test", quietly)

    assert old.send("stripe", paid(2)).status_code == 200
