"""Alerts reach people: once, in order, and whatever else is down."""

import pytest

from hookkeeper import clock
from hookkeeper.alerts import channels, lifeline, outbox, watch
from hookkeeper.alerts.condition import Condition
from hookkeeper.demo.servers import Redis
from hookkeeper.store import alerts
from hookkeeper.store.database import transaction, write_lock
from tests.ops.support import execute, on_sqlite_only
from tests.support import access
from tests.support.installation import eventually

TROUBLE = Condition("backlog", "a", "<b>Trouble</b>", "It is bad.", "/events", owner="payments")


@pytest.fixture(autouse=True)
def _in_a_folder_for_notes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def conditions(monkeypatch):
    present = []
    monkeypatch.setattr(watch, "CHECKS", [lambda settings, now: present])
    return present


def tick(sandbox, seconds=15):
    sandbox.advance(seconds)
    with sandbox.app.app_context():
        watch.check(sandbox.settings, clock.now())
        for _ in range(2):
            outbox.send_due(sandbox.settings, clock.now())


def test_an_alert_fires_once_names_its_owner_and_page_and_says_when_it_has_cleared(
    make_sandbox, make_channel, conditions
):
    everyone, payments, others = make_channel(), make_channel(), make_channel()
    owners = {"payments": [payments.apprise_url, everyone.apprise_url], "x": [others.apprise_url]}
    sandbox = make_sandbox(
        public_url="https://hooks.example.com/",
        alerts={"notify": [everyone.apprise_url], "owners": owners},
    )

    for present in ([TROUBLE], [TROUBLE], [], [TROUBLE], []):  # It flickers.
        conditions[:] = present
        tick(sandbox)
    [listed] = access.api(sandbox, "viewer").get("/api/v1/alerts").json()["items"]
    assert (listed["title"], listed["owner"]) == (TROUBLE.title, "payments")
    assert "&lt;b&gt;Trouble" in access.signed_in(sandbox, "viewer").get("/alerts").text
    tick(sandbox, 60)
    tick(sandbox, 60)

    assert everyone.titles == payments.titles == [TROUBLE.title, f"Cleared: {TROUBLE.title}"]
    assert others.titles == []
    body = everyone.messages[0]["message"].splitlines()
    assert body == ["It is bad.", "Owner: payments", "https://hooks.example.com/events"]
    api = access.api(sandbox, "viewer")
    assert api.get("/api/v1/alerts").json()["items"] == []
    assert api.get("/api/v1/alerts?state=cleared").json()["items"][0]["id"] == listed["id"]


def test_alerts_come_a_page_at_a_time(sandbox, conditions):
    conditions += [Condition("backlog", name, name, "", "/") for name in "abc"]
    tick(sandbox)
    api = access.api(sandbox, "viewer")

    first = api.get("/api/v1/alerts?limit=2").json()
    second = api.get(f"/api/v1/alerts?limit=2&cursor={first['next']}").json()

    assert [alert["title"] for alert in first["items"] + second["items"]] == ["c", "b", "a"]
    assert second["next"] is None
    assert api.get("/api/v1/alerts?cursor=x").status_code == 400


def test_a_failed_send_is_retried_in_order_and_only_where_it_failed(
    make_sandbox, make_channel, conditions
):
    good, bad = make_channel(), make_channel()
    bad.answer = lambda received: 500
    sandbox = make_sandbox(alerts={"notify": [bad.apprise_url, good.apprise_url]})
    conditions.append(TROUBLE)
    tick(sandbox)
    conditions.clear()
    tick(sandbox, 60)
    assert "Not delivering" in access.signed_in(sandbox, "viewer").get("/alerts").text
    assert "hook-token" not in str(execute(sandbox, "SELECT * FROM notifications"))

    bad.answer, bad.received[:] = lambda received: 200, []
    tick(sandbox, 60)

    assert bad.titles == good.titles == [TROUBLE.title, f"Cleared: {TROUBLE.title}"]
    assert execute(sandbox, "SELECT * FROM notifications") == []


def test_two_machines_that_find_the_same_message_send_it_once(
    make_sandbox, channel, conditions, monkeypatch
):
    sandbox = make_sandbox(alerts={"notify": [channel.apprise_url]})
    conditions.append(TROUBLE)
    find = alerts.due_notifications

    def find_and_be_overtaken(now, limit):
        found = find(now, limit)
        with sandbox.app.app_context(), transaction():
            assert all(alerts.claim(row.id, now, now + 10) for row in found)
        return found

    with monkeypatch.context() as patch:
        patch.setattr(alerts, "due_notifications", find_and_be_overtaken)
        tick(sandbox)
    assert channel.titles == []

    tick(sandbox)  # The other machine died, and its lease has run out.
    assert channel.titles == [TROUBLE.title]


@on_sqlite_only
def test_a_check_that_breaks_neither_clears_its_alert_nor_silences_the_others(
    sandbox, conditions, monkeypatch
):
    conditions.append(TROUBLE)
    tick(sandbox)
    another = Condition("disk-full", "", "Another", "", "/")
    monkeypatch.setattr(watch, "CHECKS", [lambda *_: 1 / 0, lambda *_: [another]])

    tick(sandbox, 600)

    with sandbox.app.app_context():
        assert [alert.title for alert in alerts.firing()] == ["Another", TROUBLE.title]


@on_sqlite_only
def test_the_daily_summary_goes_out_but_pages_nobody(make_sandbox, channel):
    sandbox = make_sandbox(alerts={"notify": ["pagerduty://key@token", channel.apprise_url]})

    with sandbox.app.app_context(), transaction():
        outbox.post_summary(sandbox.settings, "Clean", "Nothing differs.", "/reconciliation")

    assert execute(sandbox, "SELECT channel FROM notifications") == [("alerts.notify[1]",)]


def test_pagerduty_resolves_the_incident_that_an_alert_opened(channel, monkeypatch):
    from apprise.plugins import pagerduty

    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", channel.url)

    for tone in ("failure", "success"):
        assert channels.send("pagerduty://key@token", channels.Message("A", "B", tone, "disk-1"))

    assert [(m["event_action"], m["dedup_key"]) for m in channel.messages] == [
        ("trigger", "hookkeeper-disk-1"),
        ("resolve", "hookkeeper-disk-1"),
    ]


@on_sqlite_only
@pytest.mark.parametrize("as_owner", [False, True])
def test_a_database_that_refuses_writes_is_reported_without_it(make_sandbox, channel, as_owner):
    urls = [channel.apprise_url]
    sandbox = make_sandbox(
        alerts={"owner": "ops", "owners": {"ops": urls}} if as_owner else {"notify": urls}
    )
    database = lifeline.DatabaseWatch()

    def check(*times):
        with sandbox.app.app_context():
            for now in times:
                database.check(sandbox.settings, now)

    execute(sandbox, "ALTER TABLE inbox RENAME TO elsewhere")
    check(100, 130)
    assert channel.titles == []
    check(160, 190)
    execute(sandbox, "ALTER TABLE elsewhere RENAME TO inbox")
    check(220, 250)

    assert [message["type"] for message in channel.messages] == ["failure", "success"]


@on_sqlite_only
def test_a_database_whose_writes_never_end_is_reported(make_sandbox, channel, monkeypatch):
    sandbox = make_sandbox(alerts={"notify": [channel.apprise_url], "steady_seconds": 0})
    database = lifeline.DatabaseWatch()

    with sandbox.app.app_context():
        with write_lock(), monkeypatch.context() as patch:
            patch.setattr(lifeline, "LOCK_WAIT_SECONDS", 0.1)
            for _ in range(2):
                database.check(sandbox.settings, clock.now())
        database.check(sandbox.settings, clock.now())

    assert [message["type"] for message in channel.messages] == ["failure", "success"]


@on_sqlite_only
def test_the_end_of_an_outage_is_reported_once_after_a_restart(make_sandbox, channel):
    sandbox = make_sandbox(alerts={"notify": [channel.apprise_url], "steady_seconds": 0})

    def start_check_and_stop():
        database = lifeline.DatabaseWatch()
        with sandbox.app.app_context():
            database.check(sandbox.settings, clock.now())
        database.floor.leave()

    execute(sandbox, "ALTER TABLE inbox RENAME TO elsewhere")
    start_check_and_stop()
    execute(sandbox, "ALTER TABLE elsewhere RENAME TO inbox")
    start_check_and_stop()
    start_check_and_stop()

    assert [message["type"] for message in channel.messages] == ["failure", "success"]


@on_sqlite_only
@pytest.mark.parametrize("where", ["one machine", "several", "one, with Redis down too"])
def test_of_all_running_commands_one_reports_an_outage(
    make_sandbox, channel, closing, deaf_port, where
):
    config = {"alerts": {"notify": [channel.apprise_url], "steady_seconds": 0}}
    if where != "one machine":
        port = closing(Redis()).port if where == "several" else deaf_port
        config["redis_url"] = f"redis://127.0.0.1:{port}"
    sites = [make_sandbox(**config) for _ in range(2)]
    commands = [(sites[n if where == "several" else 0], lifeline.DatabaseWatch()) for n in (0, 1)]

    def check():
        for site, database in commands * 2:
            site.settings.path.touch()
            with site.app.app_context():
                database.check(site.settings, clock.now())

    for _ in range(2):
        execute(sites[0], "ALTER TABLE inbox RENAME TO elsewhere")
        check()
        execute(sites[0], "ALTER TABLE elsewhere RENAME TO inbox")
        check()
        commands.reverse()

    assert [message["type"] for message in channel.messages] == ["failure", "success"] * 2


def test_the_web_role_alone_reports_that_nothing_else_runs_and_sends_no_heartbeat(
    install, channel, make_channel
):
    monitor = make_channel()
    monitor.RequestHandlerClass = type(
        "Counting",
        (monitor.RequestHandlerClass,),
        {"do_GET": lambda self: (monitor.received.append(self.path), self.send_error(404))},
    )
    timing = {"check_seconds": 1, "steady_seconds": 0, "disk_percent": 100}
    site = install(
        workers=1, alerts={"notify": [channel.apprise_url], "heartbeat_url": monitor.url, **timing}
    )
    down = ["No scheduler is running", "No worker is running"]

    site.start("web")
    eventually(lambda: sorted(channel.titles) == down)
    assert monitor.received == []
    assert channel.messages[0]["message"].endswith(f"{site.url}/")

    site.start("scheduler")
    site.start("worker")
    eventually(lambda: len(channel.titles) == 4 and monitor.received)
    assert sorted(channel.titles[2:]) == [f"Cleared: {title}" for title in down]
    assert "hook-token" not in site.output


def test_test_alert_says_which_channels_work_and_a_bad_url_stops_start_up(install, make_channel):
    good, bad = make_channel(), make_channel()
    bad.answer = lambda received: 403
    site = install(alerts={"notify": [good.apprise_url, bad.apprise_url]})

    run = site.run("test-alert")

    assert run.returncode == 1
    assert "notify[0] (json): sent\nalerts.notify[1] (json): NOT SENT" in run.stdout
    assert good.titles == ["This is a test alert"]

    site.configure(alerts={"notify": ["slak://a-secret"]})
    run = site.run("scheduler", timeout=60)
    assert (run.returncode, "a-secret" in run.stderr) == (2, False)
    assert "alerts.notify[0]: Apprise does not understand this URL" in run.stderr
