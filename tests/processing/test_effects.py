import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from textwrap import dedent

import pytest
from flask import Flask
from sqlalchemy import create_engine, make_url, text
from sqlalchemy.exc import DBAPIError

from hookkeeper import PermanentError
from hookkeeper.processing import markers
from hookkeeper.store import effects, ledger, renames, sql
from hookkeeper.store.database import on_sqlite
from hookkeeper.store.effects import read_notes
from tests.support.events import outcomes, paid


def post_payments(sandbox, source="stripe", then=lambda ctx: None):
    @sandbox.handler(source, "*", name=f"post-{source}")
    def post(event, ctx):
        ctx.ledger.post(event.object["id"], event.object["amount_paid"], event.object["currency"])
        then(ctx)


def notes(sandbox, event_id):
    found = read_notes(sandbox.event(event_id).attempts[-1].effects)
    return [(note.kind, note.skipped, note.done_by) for note in found]


@pytest.fixture
def shop(database_url, tmp_path):
    url = database_url if "postgres" in database_url else f"sqlite:///{tmp_path}/shop.db"
    engine = create_engine(url)
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE credits (invoice TEXT)"))
    yield engine
    engine.dispose()


def credit(connection):
    connection.execute(text("INSERT INTO credits VALUES ('in_1')"))


def credits(shop):
    with shop.connect() as connection:
        return connection.scalar(text("SELECT count(*) FROM credits"))


def test_a_payment_is_posted_once_across_events_and_replays(sandbox):
    post_payments(sandbox)
    for number in (1, 2, 3):
        sandbox.send("stripe", paid(number, invoice=1))
    sandbox.drain()
    assert notes(sandbox, "evt_1") == [("ledger", False, None)]
    sandbox.act("replay", "evt_1", again=True)
    sandbox.drain()

    assert [(e.reference, e.amount, e.currency) for e in sandbox.ledger()] == [("in_1", 100, "EUR")]
    assert notes(sandbox, "evt_3") == [("ledger", True, sandbox.event("evt_1").id)]


@pytest.mark.parametrize("other", [{"amount": 250}, {"currency": "usd"}])
@pytest.mark.parametrize("with_once", [False, True])
def test_a_different_amount_under_one_key_is_a_dead_letter_that_shows_both(
    sandbox, other, with_once
):
    sent = []
    post_payments(sandbox, then=lambda ctx: with_once and ctx.once("mail", len(sent), sent.append))
    for event in (paid(0), paid(1), paid(2, invoice=1, **other)):
        sandbox.send("stripe", event)
    sandbox.drain()

    assert [sandbox.event(f"evt_{n}").state for n in (1, 2)] == ["done", "dead"]
    error = sandbox.event("evt_2").attempts[-1].error
    assert "100 EUR" in error
    assert ("250 EUR" if "amount" in other else "100 USD") in error
    assert len(sent) == 2 * with_once


@pytest.mark.parametrize("through", ["once", "once_in"])
def test_a_post_inside_an_effect_outlives_a_worker_that_dies_after_it(sandbox, through, tmp_path):
    shop = create_engine(f"sqlite:///{tmp_path}/shop.db")

    @sandbox.handler("stripe", "*")
    def refund(event, ctx):
        once = ctx.once if through == "once" else partial(ctx.once_in, shop)
        once("refund", "in_1", lambda _: ctx.ledger.post("re_1", -100, "eur"))
        if not outcomes(sandbox, "evt_1"):
            raise KeyboardInterrupt

    sandbox.send("stripe", paid(1))
    with pytest.raises(KeyboardInterrupt):
        sandbox.drain()
    sandbox.advance(sandbox.settings.lease_seconds + 1)
    sandbox.drain()

    assert outcomes(sandbox, "evt_1") == ["interrupted", "succeeded"]
    assert [entry.amount for entry in sandbox.ledger()] == [-100]


def test_an_action_whose_own_post_conflicts_is_not_repeated(sandbox):
    calls = []

    @sandbox.handler("stripe", "*")
    def refund(event, ctx):
        ctx.ledger.post("re_1", -100, "eur")
        ctx.once("refund", "in_1", lambda key: calls.append(ctx.ledger.post("re_1", -99, "eur")))

    sandbox.send("stripe", paid(1))
    sandbox.drain()
    assert sandbox.event("evt_1").state == "dead"
    sandbox.act("replay", "evt_1")
    sandbox.drain()

    assert len(calls) == 1


def test_a_post_stands_although_the_handler_then_fails(sandbox):
    post_payments(sandbox, then=lambda ctx: 1 / 0)
    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert (sandbox.event("evt_1").state, len(sandbox.ledger())) == ("retrying", 1)


@pytest.mark.parametrize(
    "arguments",
    [(None, 1, "eur"), ("", 1, "eur"), ("a", 1.5, "eur"), ("a", 2**63, "eur"), ("a", 1, "euro")],
)
def test_a_post_that_makes_no_sense_is_a_dead_letter(sandbox, arguments):
    sandbox.handler("stripe", "*")(lambda event, ctx: ctx.ledger.post(*arguments))
    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert (sandbox.event("evt_1").state, sandbox.ledger()) == ("dead", [])


def test_totals_are_exact_in_each_currency(sandbox):
    post_payments(sandbox)
    huge = 2**63 - 1
    amounts = [(500, "jpy"), (1250, "kwd"), (-50, "kwd"), (50000, "ugx"), *[(huge, "eur")] * 2]
    for number, (amount, currency) in enumerate(amounts):
        sandbox.send("stripe", paid(number, amount=amount, currency=currency))
        sandbox.drain()

    with sandbox.app.app_context():
        totals = {total.currency: total.amount for total in ledger.totals()}
    assert totals == {"EUR": 2 * huge, "JPY": 500, "KWD": 1200, "UGX": 500}


def test_once_retries_under_one_key_and_then_returns_the_stored_result(sandbox):
    keys, results = [], []

    def send_receipt(key):
        keys.append(key)
        return {"sent": 1 / (len(keys) - 1)}

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        with Flask("shop").app_context():
            results.append(ctx.once("send-receipt", event.object["id"], send_receipt))

    sandbox.send("stripe", paid(1))
    sandbox.drain(retries=True)
    sandbox.send("stripe", paid(2, invoice=1))
    sandbox.drain()

    assert keys == [keys[0]] * 2
    assert results == [{"sent": 1.0}] * 2
    assert notes(sandbox, "evt_2") == [("once", True, sandbox.event("evt_1").id)]


def test_keys_differ_by_source_and_action_and_never_change(make_sandbox):
    stripe = {"provider": "stripe"}
    sandbox, keys = make_sandbox(sources={"stripe": stripe, "eu": stripe}), []

    @sandbox.handler("stripe", "*")
    @sandbox.handler("eu", "*")
    def fulfil(event, ctx):
        ctx.once("send-receipt", "in_1", keys.append)
        ctx.once("grant-access", "in_1", keys.append)

    for source in ("stripe", "eu"):
        sandbox.send(source, paid(1))
        sandbox.drain()

    assert len(set(keys)) == 4
    assert keys[0] == "b2a99baa-931c-4bb5-9198-37c27ab11421"


def test_a_step_that_finds_a_key_taken_waits_at_no_cost(make_sandbox):
    sandbox, calls = make_sandbox(retry_delays=[]), []

    def slow(key):
        calls.append(key)
        sandbox.send("stripe", paid(2))
        sandbox.drain()  # A second worker.
        assert (sandbox.event("evt_2").state, outcomes(sandbox, "evt_2")) == ("pending", [])

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        with suppress(ValueError, RuntimeError):
            ctx.once("welcome", "cus_1", slow)

    sandbox.send("stripe", paid(1))
    sandbox.drain(retries=True)

    assert len(calls) == 1
    assert [outcomes(sandbox, f"evt_{n}") for n in (1, 2)] == [["succeeded"]] * 2


def test_a_result_that_json_cannot_hold_does_not_repeat_the_effect(sandbox):
    results = []
    sandbox.handler("stripe", "*")(
        lambda event, ctx: results.append(ctx.once("a", "b", lambda key: [object(), 1]))
    )
    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert results == [[None, 1]]


@pytest.mark.parametrize("options", [{}, {"isolation_level": "AUTOCOMMIT"}])
def test_once_in_commits_its_marker_with_the_writes_or_not_at_all(sandbox, shop, options):
    calls, engine = [], shop.execution_options(**options)

    def credit_and_fail_at_first(connection):
        credit(connection)
        calls.append(None)
        assert len(calls) > 1

    @sandbox.handler("stripe", "*")
    def fulfil(event, ctx):
        ctx.once_in(engine, "credit", event.object["id"], credit_and_fail_at_first)

    sandbox.send("stripe", paid(1))
    sandbox.drain()
    assert credits(shop) == 0
    sandbox.drain(retries=True)
    sandbox.send("stripe", paid(2, invoice=1))
    sandbox.act("replay", "evt_1", again=True)
    sandbox.drain()

    assert credits(shop) == 1
    assert notes(sandbox, "evt_2") == [("once_in", True, sandbox.event("evt_1").id)]


def test_once_in_has_one_winner_among_racing_callers(shop):
    marker = markers.Marker("key", "stripe", "credit", "in_1", "evt_1")
    with ThreadPoolExecutor(4) as pool:
        earlier = list(pool.map(lambda _: markers.run_once(shop, marker, credit), range(4)))

    assert (earlier.count(None), credits(shop)) == (1, 1)


def test_once_in_never_reports_success_for_writes_that_were_rolled_back(sandbox, shop):
    def credit_and_swallow(connection):
        credit(connection)
        with suppress(DBAPIError):
            connection.execute(text("SELECT * FROM nowhere"))

    sandbox.handler("stripe", "*")(lambda e, ctx: ctx.once_in(shop, "a", "b", credit_and_swallow))
    sandbox.send("stripe", paid(1))
    sandbox.drain()

    assert (sandbox.event("evt_1").state, credits(shop)) in [("done", 1), ("retrying", 0)]


def test_once_in_shares_a_transaction_with_the_django_orm(shop):
    url = make_url(shop.url)
    database = {"NAME": url.database, "USER": url.username, "HOST": url.host, "PORT": url.port}
    backend = "sqlite3" if shop.name == "sqlite" else "postgresql"
    database |= {"ENGINE": f"django.db.backends.{backend}", "PASSWORD": url.password}
    program = f"""
        import django
        from django.conf import settings
        settings.configure(DATABASES={{"default": {{}}, "shop": {database!r}}})
        django.setup()
        from django.db import connections, models
        from hookkeeper.testing import Sandbox, stripe_event

        class Grant(models.Model):
            class Meta:
                app_label = "shop"

        with connections["shop"].schema_editor() as editor:
            editor.create_model(Grant)
        grants, calls = Grant.objects.using("shop"), []

        def grant(connection):
            calls.append(grants.create())
            assert len(calls) > 1

        def fulfil(event, ctx):
            grants.count()
            ctx.once_in("shop", "a", "b", grant)

        if connections["shop"].vendor == "postgresql":
            connections["shop"].connection.close()  # As when the server restarts.
        with Sandbox() as sandbox:
            sandbox.handler("stripe", "*")(fulfil)
            for number in "12":
                sandbox.send("stripe", stripe_event("invoice.paid", {{}}, id=number))
                sandbox.drain(retries=True)
            print(len(calls), grants.count(), sandbox.event("1").state, sandbox.event("2").state)
    """
    run = subprocess.run([sys.executable, "-c", dedent(program)], capture_output=True, text=True)

    assert run.stdout.split() == ["2", "1", "done", "done"], run.stderr


def test_a_renamed_source_keeps_every_key(make_sandbox, shop):
    keys = []

    def use(name):
        sandbox = make_sandbox(sources={name: {"provider": "stripe"}})

        def effects(ctx):
            ctx.once_in(shop, "credit", "in_1", credit)
            with suppress(ZeroDivisionError):
                ctx.once("mail", "in_1", lambda key: keys.append(key) or 1 / 0)

        post_payments(sandbox, name, effects)
        sandbox.send(name, paid(1))
        sandbox.send(name, paid(name, invoice=1))
        sandbox.drain()
        return sandbox

    for old, new in [("a", "b"), ("b", "c")]:
        with use(old).app.app_context():
            renames.follow({new: old})
            renames.follow({new: old})
    sandbox = use("c")

    assert outcomes(sandbox, "evt_1") == ["succeeded"]
    assert (len(sandbox.ledger()), credits(shop), len(keys), len(set(keys))) == (1, 1, 4, 1)


@contextmanager
def giving_up():
    try:
        yield
    except Exception as error:
        raise PermanentError("The receipt could not be sent.") from error


@pytest.mark.parametrize("catching", [nullcontext, partial(suppress, Exception), giving_up])
def test_an_outage_of_our_database_costs_a_handler_no_retry(make_sandbox, catching):
    sandbox, sent = make_sandbox(retry_delays=[]), []
    outages = [True]

    @sandbox.handler("stripe", "*")
    def send_receipt(event, ctx):
        with outage(sandbox) if outages and outages.pop() else nullcontext(), catching():
            ctx.once("receipt", "in_1", sent.append)

    sandbox.send("stripe", paid(1))
    sandbox.drain(retries=True)

    assert (sandbox.event("evt_1").state, len(sent)) == ("done", 1)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_server_that_only_reads_costs_a_handler_no_retry(make_sandbox, monkeypatch):
    sandbox, take = make_sandbox(retry_delays=[]), effects.take
    sandbox.handler("stripe", "*")(lambda event, ctx: ctx.once("receipt", "in_1", str))

    def take_while_read_only(*arguments):
        monkeypatch.setattr(effects, "take", take)
        sql.run("SET TRANSACTION READ ONLY")
        return take(*arguments)

    monkeypatch.setattr(effects, "take", take_while_read_only)
    sandbox.send("stripe", paid(1))
    sandbox.drain(retries=True)

    assert outcomes(sandbox, "evt_1") == ["failed", "succeeded"]


@contextmanager
def outage(sandbox):
    """Make SQLite refuse a table, or PostgreSQL hang up on everyone."""
    with sandbox.app.app_context():
        if on_sqlite():
            sql.run("ALTER TABLE effects RENAME TO away")
        else:
            sql.run(
                """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                WHERE datname = current_database() AND pid <> pg_backend_pid()"""
            )
        try:
            yield
        finally:
            if on_sqlite():
                sql.run("ALTER TABLE away RENAME TO effects")
