import sqlite3
import time
from collections import Counter
from threading import Event

import pytest

from hookkeeper.demo.stripe_double import StripeDouble
from hookkeeper.jobs import tasks
from hookkeeper.operations import erase
from hookkeeper.providers.apis import client
from hookkeeper.reconcile import days, motion, requests
from hookkeeper.reconcile.differences import diff_as_json
from hookkeeper.reconcile.report import Report
from hookkeeper.store import diffs, runs
from hookkeeper.store.database import transaction
from hookkeeper.testing import Sandbox

NOW = int(time.time())
HOUR, DAY = 3600, 86_400
PAYMENTS = "select id, created, status, amount from payments"


class Books:
    """A sandbox whose one source, named "pay", is reconciled with a double."""

    def __init__(self, sandbox, double):
        self.sandbox, self.double = sandbox, double
        self.source = sandbox.settings.sources["pay"]

    def deliver(self, *changes, drain=True):
        for change in changes:
            assert self.sandbox.send("pay", change.event).status_code == 200
        if drain:
            self.sandbox.drain()
        return changes[0]

    def configure(self, **keys):
        """Change the source's settings, as a restart would."""
        self.source = self.sandbox.settings.sources["pay"] = self.source.model_copy(update=keys)

    def use_key_of(self, double):
        self.configure(api_key=double.api_key, api_base=double.url)

    def erase(self, identifier):
        with self.sandbox.app.app_context():
            erase.erase(erase.preview([identifier], lambda *_: None), "test", None, lambda *_: None)

    def run(self, since=None, until=None):
        """Reconcile as the command does, and return the report as JSON."""
        with self.sandbox.app.app_context():
            with transaction():
                run = requests.start(self.source, "test", since, until)
                task = tasks.claim(self.sandbox.app, requests.KIND, run.task_id)
            tasks.run(self.sandbox.app, task, Event())
            assert runs.task_of(runs.get(task.arguments["run"])).error is None
        return self.report(task.arguments["run"])

    def report(self, run_id=None):
        with self.sandbox.app.app_context():
            report = Report(runs.get(run_id) if run_id else runs.latest("pay"))
            return report.as_json() | {"diffs": [diff_as_json(d) for d in report.each_diff()]}

    def today(self):
        with self.sandbox.app.app_context():
            return days.of(self.source, days.today()).state

    def act(self, verb, diff, *arguments):
        with self.sandbox.app.app_context():
            verb(diffs.get(diff["number"]), "operator@example.com", *arguments)
            return diff_as_json(diffs.get(diff["number"]))

    def asked(self, path):
        return [asked for asked in self.double.requests if asked.path.startswith(path)]


def found(report, status="complete"):
    """Return the report's differences, each of which must be there once."""
    assert report["status"] == status, report["not_checked"]
    counts = Counter((d["against"], d["kind"], d["id"], d["state"]) for d in report["diffs"])
    assert set(counts.values()) <= {1}
    return set(counts)


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(client, "_wait", lambda state: 0)
    monkeypatch.setattr(motion, "LIST_LAG", 0)


@pytest.fixture
def stripe(stripe_double):
    return stripe_double


@pytest.fixture
def stranger(closing):
    """Another business's account, with a payment of its own."""
    double = closing(StripeDouble())
    double.create("charge", at=NOW - HOUR)
    return double


@pytest.fixture
def make_books(request, closing, stripe):
    """On both databases for a test that asks for `database_url`, and otherwise on SQLite."""

    def make(double=stripe, source=None, config=None, **reconcile):
        config = dict(config or {})
        if "database_url" in request.fixturenames:
            config["database_url"] = request.getfixturevalue("database_url")
        reconcile = {"start_at": _iso(NOW - 2 * DAY)} | reconcile
        keys = {"provider": "stripe", "api_key": double.api_key, "api_base": double.url}
        keys |= {"reconcile": {k: v for k, v in reconcile.items() if v is not None}}
        return Books(closing(Sandbox(sources={"pay": keys | (source or {})}, **config)), double)

    return make


def _iso(at):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


class Shop:
    """The application's own database."""

    def __init__(self, path):
        self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self.db.execute("pragma synchronous = off")
        self.db.execute("create table payments (id, created, status, amount)")
        self.table = {"object": "charge", "database_url": f"sqlite:///{path}", "query": PAYMENTS}

    def book(self, charge, **differently):
        row = charge | differently
        self.db.execute("insert into payments values (:id, :created, :status, :amount)", row)

    def forget(self, id):
        self.db.execute("delete from payments where id = ?", (id,))


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "the shop.db")
    yield shop
    shop.db.close()
