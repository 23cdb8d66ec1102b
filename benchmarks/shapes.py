"""Databases of odd shapes, for timing the desk. Each gets a maker of sandboxes, and fills one."""

import argparse
import gc
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice

import msgspec

from hookkeeper import PermanentError, clock, logs
from hookkeeper.demo.stripe_double import StripeDouble
from hookkeeper.processing import admission
from hookkeeper.reconcile.requests import day_of
from hookkeeper.store import inbox, runs, sql, trends
from hookkeeper.store.database import on_sqlite, transaction
from hookkeeper.store.tables.reconciliation import Run
from hookkeeper.testing import Sandbox, stripe_event
from tests.support.servers import Postgres

_COUNT_TO = """WITH RECURSIVE numbers(k) AS (
    SELECT 1 UNION ALL SELECT k + 1 FROM numbers WHERE k < :last)"""


def ordinary(new_sandbox, count=1000, failing_every=5) -> Sandbox:
    events = (_event(n, fails=n % failing_every == 0) for n in range(count))
    return _send(new_sandbox(), (("stripe", event) for event in events))


def dead_letters(new_sandbox) -> Sandbox:
    return ordinary(new_sandbox, 100_000, failing_every=1)


def many_sources(new_sandbox) -> Sandbox:
    """200 sources, each with 50 of 300 types and five failure groups, and a week of tallies.

    Each was reconciled on each of the last 35 days.
    """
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
    with sandbox.app.app_context(), transaction():
        trends.sum_ahead(sandbox.settings, clock.now())  # As the scheduler would have.
        for at in range(int(clock.now()) - 34 * 86400, int(clock.now()) + 1, 86400):
            run = {"day": day_of(at), "started_at": at, "finished_at": at, "status": runs.COMPLETE}
            runs.add(*(Run(source=name, actor="nightly", task_id=0, **run) for name in names))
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
    for shape in (
        *(ordinary, dead_letters, many_sources, one_object),
        *(megabytes, largest_bodies, long_histories),
    )
}


def parser(description: str, usual: list[str]) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--shapes", nargs="+", choices=SHAPES, default=usual)
    databases = ["sqlite", "postgres"]
    options.add_argument("--databases", nargs="+", choices=databases, default=databases)
    return options


@contextmanager
def filled(database: str, shape: str) -> Iterator[Sandbox]:
    logs.configure("error")
    gc.freeze()  # As the processes of `serve` and `web` have it.
    gc.set_threshold(50_000)
    with ExitStack() as stack:
        stripe, config = stack.enter_context(StripeDouble()), {}
        keys = {"provider": "stripe", "api_key": stripe.api_key, "api_base": stripe.url}
        if database == "postgres":
            config["database_url"] = stack.enter_context(Postgres()).create_database()

        def new_sandbox(names=("stripe", "stripe-quiet")) -> Sandbox:
            return stack.enter_context(Sandbox(sources=dict.fromkeys(names, keys), **config))

        yield SHAPES[shape](new_sandbox)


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
