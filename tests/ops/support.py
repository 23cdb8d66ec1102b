"""What the tests of running Hookkeeper share."""

import threading
from collections import Counter
from itertools import count as numbers

import httpx
import psutil
import pytest
from sqlalchemy import text

from hookkeeper.store.database import db, transaction
from hookkeeper.testing import sign
from tests.support.events import paid
from tests.support.installation import eventually

DAY = 86400
LEDGER = """
from hookkeeper import handler

@handler("stripe", "invoice.paid")
def fulfil(event, ctx):
    ctx.ledger.post(event.object["id"], event.object["amount_paid"], event.object["currency"])
"""

on_sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
"""For a test whose SQL another test runs on PostgreSQL."""


def execute(site, statement, **parameters):
    """Commit a statement in a Sandbox's or an Installation's database, and return its rows."""
    with site.app.app_context(), transaction():
        result = db.session.execute(text(statement), parameters)
        return [tuple(row) for row in result] if result.returns_rows else []


def count(site, table):
    return execute(site, f"SELECT count(*) FROM {table}")[0][0]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Traffic:
    """Senders that never pause or retry. Half keep their connection, and half open new ones."""

    def __init__(self, site, senders=4):
        self.answers, self._numbers, self._stop = {}, numbers(1), threading.Event()
        self._url, self._source = f"{site.url}/hooks/stripe", site.settings.sources["stripe"]
        self._threads = [threading.Thread(target=self._send, args=[n % 2]) for n in range(senders)]

    @property
    def statuses(self):
        return Counter(self.answers.values())

    @property
    def accepted(self):
        return {event_id for event_id, status in list(self.answers.items()) if status == 200}

    def wait_for(self, more):
        target = len(self.answers) + more
        eventually(lambda: len(self.answers) >= target)

    def _send(self, keep_alive):
        limits = httpx.Limits(max_keepalive_connections=keep_alive)
        with httpx.Client(timeout=30, trust_env=False, limits=limits, verify=False) as client:
            while not self._stop.is_set():
                event = paid(next(self._numbers))
                request = sign(self._source, event)
                try:
                    reply = client.post(self._url, content=request.body, headers=request.headers)
                    self.answers[event["id"]] = reply.status_code
                except httpx.TransportError as error:
                    self.answers[event["id"]] = type(error).__name__
                    self._stop.wait(0.05)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()
