"""What all commands share, and the forms in which people give them ids."""

import os
import pkgutil

import pytest

from hookkeeper import cli
from hookkeeper.errors import UserError
from hookkeeper.operations import typed_ids
from hookkeeper.testing import SECRET, Sandbox, stripe_event


def imported_by(site, *arguments):
    result = site.run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0, result.stderr
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_a_command_loads_only_what_it_needs(install):
    site = install()

    assert not imported_by(site, "--help") & {"flask", "pydantic", "sqlalchemy"}
    loaded = imported_by(site, "replay", "--state", "dead", "--dry-run")
    assert "sqlalchemy" in loaded
    assert not loaded & {"hookkeeper.dashboard", "gunicorn", "aiohttp", "apprise", "rq"}


def test_a_replay_names_a_broken_handler_module_and_leaves_nothing_queued(install):
    site = install(handlers="import missing_library")
    with Sandbox(database_url=site.settings.database_url) as sandbox:
        sandbox.send("stripe", stripe_event("invoice.paid", {"id": "in_1"}, id="evt_1"))

    result = site.run("replay", "evt_1")

    assert result.returncode == 2
    assert "No module named 'missing_library'" in result.stderr
    assert site.query("SELECT id FROM bulk_runs WHERE started_at IS NOT NULL") == []


def test_a_replay_with_no_worker_outlasts_a_crash_and_a_hang_and_logs_no_secret(install):
    handlers = f"""
import logging, os, time
from hookkeeper import handler

logging.warning("Imported with %s", "{SECRET}")

@handler("stripe", "invoice.paid", timeout=0.3)
def fulfil(event, ctx):
    logging.warning("Running with %s", "{SECRET}")
    if not os.path.exists("crashed"):
        os.mkdir("crashed")
        os._exit(1)
    time.sleep(1000)
"""
    site = install(handlers=handlers, lease_seconds=3, retry_delays=[])
    with Sandbox(database_url=site.settings.database_url) as sandbox:
        sandbox.send("stripe", stripe_event("invoice.paid", {"id": "in_1"}, id="evt_1"))
        sandbox.drain()

    result = site.run("replay", "evt_1", timeout=60)

    assert "Imported with [secret]" in result.stderr
    assert SECRET not in result.stderr
    assert "Now: 1 dead." in result.stdout
    errors = site.query("SELECT error_class FROM attempts ORDER BY token")
    assert errors == [("WorkerLost",), ("HandlerTimeout",)]


def test_init_writes_the_file_that_the_other_commands_read(install):
    site, env = install(), {"HOOKKEEPER_CONFIG": "etc/live.toml", "STRIPE_WEBHOOK_SECRET": SECRET}
    site.settings.path.unlink()

    site.run("init", env=os.environ | env)

    assert site.run("migrate", env=os.environ | env).stderr == ""


def test_a_pause_of_every_step_is_listed_even_with_no_worker(install):
    site = install()
    site.run("steps", "pause", "*")

    assert site.run("steps", "list").stdout == "*\tpaused\n"


def test_every_command_module_is_offered():
    modules = {module.name for module in pkgutil.iter_modules(cli.__path__)}
    offered = {command.callback.__module__ for command in cli.main.commands.values()}

    assert offered == {f"hookkeeper.cli.{name}" for name in modules if name[0] != "_"}


@pytest.fixture
def find(sandbox):
    ids = ["evt_1", "evt_2", "a, b"]
    for event_id in ids:
        sandbox.send("stripe", stripe_event("invoice.paid", {"id": "in_1"}, id=event_id))
    by_pk = {sandbox.event(event_id).id: event_id for event_id in ids}
    with sandbox.app.app_context():
        yield lambda *typed: sorted(map(by_pk.get, typed_ids.find(typed, None)))


def test_ids_are_read_as_people_paste_them(find):
    for typed in (
        ["evt_1", "evt_2", "evt_1"],
        ["evt_1,", "evt_2"],
        ["evt_1;evt_2"],
        ["\ufeffevt_1\r", "\r", "evt_2\r"],
        ['"evt_1"\r\n"evt_2"\r\n'],
        ["\u201cevt_1\u201d\u00a0evt_2"],
    ):
        assert find(*typed) == ["evt_1", "evt_2"], typed
    assert find("a, b") == ["a, b"]


def test_a_blank_or_wrong_list_of_ids_finds_nothing(find):
    with pytest.raises(UserError, match="blank"):
        find("", " \r\n")
    with pytest.raises(UserError, match=r"evt_109 or 90 more of these"):
        find("evt_1", *(f"evt_{number}" for number in range(100, 200)))
