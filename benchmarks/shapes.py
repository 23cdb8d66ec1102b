"""Databases of odd shapes, for timing pages. Each gets a maker of sandboxes, and fills one."""

from collections.abc import Iterable
from itertools import islice

import msgspec

from hookkeeper import PermanentError, clock
from hookkeeper.processing import admission
from hookkeeper.store import inbox, sql
from hookkeeper.store.database import on_sqlite, transaction
from hookkeeper.testing import Sandbox, stripe_event

_COUNT_TO = """WITH RECURSIVE numbers(k) AS (
    SELECT 1 UNION ALL SELECT k + 1 FROM numbers WHERE k < :last)"""


def many_sources(new_sandbox) -> Sandbox:
    """200 sources, each with 50 of 300 types and five failure groups, and a week of tallies."""
    names = [f"shop-{number}" for number in range(200)]
    sandbox = new_sandbox(names)
    events = (
        (names[n % 200], _event(n, f"charge.kind_{(n % 200 + n // 200) % 300}", fails=n % 11 == 0))
        for n in range(10_000)
    )
    _send(sandbox, events)
    _run(
        sandbox,
        """INSERT INTO tallies (span, metric, start, source, shard, count)
        SELECT span, metric, start - k * span, source, shard, count FROM numbers CROSS JOIN tallies
        WHERE span > 0 AND metric NOT LIKE 'cause:%' ON CONFLICT DO NOTHING""",
        168,
    )
    return sandbox


def one_object(new_sandbox) -> Sandbox:
    events = (_event(n, id="ch_1", fails=n % 50 == 0) for n in range(100_000))
    return _send(new_sandbox(), (("stripe", event) for event in events))


def megabytes(new_sandbox, count=120, size=1_000_000) -> Sandbox:
    """A tenth of the values in each body are personal."""
    lines = [
        {"id": f"li_{n}", "amount": n, "rate": 0.19, "description": f"Ticket {n} for the show"}
        | {"quantity": 1, "period": {"start": n, "end": n}, "holder": f"Customer{n} Example"}
        for n in range(size // 170)
    ]
    events = (_event(n, id=f"ch_{n % 2}", fails=n % 3 != 1, lines=lines) for n in range(count))
    return _send(new_sandbox(), (("stripe", event) for event in events), at_once=4)


def largest_bodies(new_sandbox) -> Sandbox:
    return megabytes(new_sandbox, 4, 25_000_000)


def long_histories(new_sandbox) -> Sandbox:
    """Ten thousand attempts at each of ten events, and a million entries in each log."""
    sandbox = _send(new_sandbox(), (("stripe", _event(n, fails=n % 5 == 0)) for n in range(50)))
    _run(
        sandbox,
        """INSERT INTO attempts
            (event_pk, step, token, started_at, outcome, error_class, error, traceback, effects)
        SELECT event_pk, step, token + k, started_at + k, outcome, error_class, error || k,
            traceback, (SELECT max(effects) FROM attempts)
        FROM numbers CROSS JOIN attempts WHERE outcome = 'failed'""",
        10_000,
    )
    _run(
        sandbox,
        """INSERT INTO ledger_entries
            (source, action, reference, amount, currency, event_pk, posted_at)
        SELECT 'stripe', 'payment', 'earlier order ' || k, k, 'EUR', k % 50 + 1, k FROM numbers""",
        1_000_000,
    )
    _run(
        sandbox,
        """INSERT INTO audit_log (at, actor, action, target, event_pk, detail)
        SELECT k, 'operator-' || k % 300 || '@example.com', 'replay', 'evt_' || k % 50,
            k % 50 + 1, 'Asked for in ticket ' || k FROM numbers""",
        1_000_000,
    )
    return sandbox


SHAPES = {
    shape.__name__.replace("_", "-"): shape
    for shape in (many_sources, one_object, megabytes, largest_bodies, long_histories)
}


def _event(number: int, type: str = "charge.updated", **fields) -> dict:
    charge = {"id": f"ch_{number}", "amount": number, "currency": "eur", "status": "succeeded"}
    charge |= {"receipt_email": "customer-12@example.com", "metadata": {"channel": "web"}}
    return stripe_event(type, charge | fields, created=1_700_000_000 + number)


def _book(event, ctx) -> None:
    if event.object["fails"]:
        raise PermanentError(f"No plan for {event.type[-2:].translate(_AS_LETTERS)}.")
    ctx.ledger.post(f"order {event.id}", 4900, "eur")


_AS_LETTERS = str.maketrans("0123456789_", "abcdefghijk")


def _send(sandbox: Sandbox, events: Iterable[tuple[str, dict]], at_once: int = 1000) -> Sandbox:
    for name in sandbox.settings.sources:
        sandbox.handler(name, "*", name=f"book-{name}")(_book)
    rest = iter(events)
    while batch := list(islice(rest, at_once)):
        arrivals = []
        for name, event in batch:
            source, body = sandbox.settings.sources[name], msgspec.json.encode(event)
            arrivals.append(admission.admit(source, body, {}, event, clock.now(), secret=0))
        with sandbox.app.app_context(), transaction():
            inbox.store(arrivals)
    sandbox.drain()
    return sandbox


def _run(sandbox: Sandbox, statement: str, last: int) -> None:
    with sandbox.app.app_context():
        with transaction():
            sql.run(f"{_COUNT_TO} {statement}", last=last)
        if not on_sqlite():
            sql.run("VACUUM ANALYZE")
