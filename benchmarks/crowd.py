"""Fills a database with a month of events, a fifth of them dead letters.

A thousand go through the real pipeline. SQL then copies all their rows, with new ids and search
terms, and the newest thousand go through the pipeline again. To spare the disk, copies other than
the newest 5,000 share a short body.
"""

import hashlib

from benchmarks.events import EVENT_TYPE, FULL, SMALL
from benchmarks.multiply import MONTH, TALLIES
from hookkeeper import PermanentError, clock
from hookkeeper.operations.events import act
from hookkeeper.processing import admission
from hookkeeper.store import inbox, sql, terms
from hookkeeper.store.database import Base, on_sqlite, transaction
from hookkeeper.testing import Sandbox

BATCH = 1000
SOURCES = ("stripe", "stripe-eu", "stripe-quiet")
_TYPES = [EVENT_TYPE] * 6 + ["charge.updated", "charge.captured", "charge.pending", "charge.failed"]
_ERRORS = ["No plan for %s.", "The warehouse refused %s.", "No account for %s.", "%s is unknown."]
_WHOLE_BODIES = 5

_OFFSET, _LATER, _RENAMED = "{} + k * 1000", "{} + k * :step", "{} || '-' || k"
_COPIED = {
    "events": {
        "id": _OFFSET,
        "event_id": _RENAMED,
        "object_id": _RENAMED,
        "received_at": _LATER,
        "changed_at": _LATER,
    },
    "payloads": {"event_pk": _OFFSET, "body": "CASE WHEN k > :whole THEN body ELSE :short END"},
    "steps": {"event_pk": _OFFSET, "mutex": "{} / 2 + k"},
    "attempts": {"event_pk": _OFFSET, "started_at": _LATER},
    "failures": {"event_pk": _OFFSET, "at": _LATER},
    "records": {"id": _OFFSET, "event_pk": _OFFSET, "object_id": _RENAMED},
    "ledger_entries": {"id": _OFFSET, "event_pk": _OFFSET, "reference": _RENAMED},
    "audit_log": {"id": _OFFSET, "event_pk": _OFFSET, "target": _RENAMED, "at": _LATER},
    "terms": {
        "segment": "(event_pk + k * 1000) / 8192",
        "event_pk": _OFFSET,
        "term": "CASE WHEN term = :common THEN term ELSE term / 2 + k END",
    },
}


class Crowd:
    def __init__(self, sandbox: Sandbox, events: int) -> None:
        self.sandbox, self.broken, self._sent = sandbox, True, 0
        for source in SOURCES:
            sandbox.handler(source, "charge.*", name=f"book-{source}")(self._book)
        copies = max(events // BATCH - 2, 0)
        if events > BATCH:
            sandbox.advance(-MONTH)
            self._send()
            self._copy(copies)
            sandbox.advance(MONTH)
        self._send()

    @staticmethod
    def suffix(number: int) -> str:
        return hashlib.sha256(b"%d" % number).hexdigest()[:24]

    def _book(self, event, ctx) -> None:
        if self.broken and (number := event.object["metadata"]["number"]) % 5 == 0:
            raise PermanentError(_ERRORS[number // 5 % len(_ERRORS)] % event.object["id"])
        ctx.ledger.post(f"{event.event_id}/{event.id}", 4900, "usd")

    def _send(self) -> None:
        arrivals = []
        for number in range(self._sent, self._sent + BATCH):
            source, now = self.sandbox.settings.sources[SOURCES[number % 3 // 2]], clock.now()
            text = FULL % {"suffix": self.suffix(number), "customer": f"C{number // 4}", "now": now}
            text = text.replace(EVENT_TYPE, _TYPES[number // 7 % len(_TYPES)])
            body = text.replace('"channel"', f'"number": {number}, "channel"').encode()
            payload = admission.parse(source, body, {})
            arrivals.append(admission.admit(source, body, {}, payload, now, secret=0))
        self._sent += BATCH
        with self.sandbox.app.app_context(), transaction():
            inbox.store(arrivals)
        self.sandbox.drain()
        with self.sandbox.app.app_context():
            newest = [pk for (pk,) in sql.run("SELECT id FROM events ORDER BY id DESC LIMIT 1000")]
            act("replay", newest[::5], "operator@example.com")
        self.sandbox.drain()

    def _copy(self, copies: int) -> None:
        short = SMALL % {"suffix": "short", "customer": "short", "now": clock.now()}
        values = {"step": MONTH / (copies + 1), "whole": copies - _WHOLE_BODIES}
        values |= {"short": short.encode(), "common": terms.hashed("web")}
        with self.sandbox.app.app_context():
            for first in range(1, copies + 1, 50):
                with transaction():
                    for table in _COPIED:
                        sql.run(
                            _copying(table), first=first, last=min(first + 49, copies), **values
                        )
            with transaction():
                sql.run("UPDATE event_counts SET count = count * :times", times=copies + 1)
                sql.run("UPDATE ledger_totals SET entries = entries * :times", times=copies + 1)
                sql.run(TALLIES)
                for table in (
                    () if on_sqlite() else ("events", "records", "ledger_entries", "audit_log")
                ):
                    sql.run(f"SELECT setval('{table}_id_seq', (SELECT max(id) FROM {table}))")
            if not on_sqlite():
                sql.run("VACUUM ANALYZE")


def _copying(table: str) -> str:
    names = [column.name for column in Base.metadata.tables[table].columns]
    selected = (_COPIED[table].get(name, "{}").format(name) for name in names)
    original = "id <= 1000" if "id" in names else "event_pk <= 1000"
    original += " AND segment = 0" if table == "terms" else ""
    return f"""WITH RECURSIVE copies(k) AS (
            SELECT CAST(:first AS integer) UNION ALL SELECT k + 1 FROM copies WHERE k < :last
        ), original AS MATERIALIZED (
            SELECT * FROM {table} WHERE {original}
        ) INSERT INTO {table} ({", ".join(names)})
        SELECT {", ".join(selected)} FROM copies CROSS JOIN original"""
