"""What handler authors really write must neither pass unseen nor harm other events."""

import asyncio
import gc
import subprocess
import sys
import weakref
from contextlib import suppress
from textwrap import dedent

import pydantic
import pytest
from flask import Flask, current_app
from sqlalchemy import create_engine

from hookkeeper.store import sql
from hookkeeper.testing import Sandbox, stripe_event
from tests.support.events import paid


def states_after(sandbox, function, count=1):
    sandbox.handler("stripe", "*", name="fulfil")(function)
    for number in range(count):
        sandbox.send("stripe", paid(number))
    sandbox.drain()
    return [sandbox.event(f"evt_{number}").state for number in range(count)]


def test_a_flask_context_that_a_handler_leaves_pushed_stays_its_own(sandbox):
    def fulfil(event, ctx):
        if event.event_id == "evt_0":
            Flask("shop").app_context().push()
        ctx.once("mail", event.event_id, str)
        assert current_app.name == "shop"

    assert states_after(sandbox, fulfil, 2) == ["done", "done"]


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("through", ["handler", "once", "once_in"])
def test_work_that_was_never_awaited_is_a_dead_letter_and_keeps_its_key(sandbox, through, tmp_path):
    shop, ran, fixed = create_engine(f"sqlite:///{tmp_path}/shop.db"), [], False

    async def work():
        ran.append(True)

    def act(_):
        return asyncio.run(work()) if fixed else work()

    def fulfil(event, ctx):
        if through == "once_in":
            return ctx.once_in(shop, "a", "b", act)
        return ctx.once("a", "b", act) if through == "once" else act(None)

    assert (states_after(sandbox, fulfil), ran) == (["dead"], [])
    fixed = True
    sandbox.act("replay", "evt_0")
    sandbox.drain()
    assert (sandbox.event("evt_0").state, ran) == ("done", [True])


def test_a_cancelled_task_is_an_ordinary_failure(sandbox):
    def fulfil(event, ctx):
        raise asyncio.CancelledError

    assert states_after(sandbox, fulfil) == ["retrying"]


def test_a_step_waits_for_a_taken_key_even_if_its_handler_catches_everything(sandbox):
    def fulfil(event, ctx):
        def again(key):
            with suppress(BaseException):
                ctx.once("a", "b", str)

        ctx.once("a", "b", again)

    assert states_after(sandbox, fulfil) == ["pending"]


def test_once_returns_a_model_as_a_dictionary(sandbox):
    class Receipt(pydantic.BaseModel):
        id: str

    def fulfil(event, ctx):
        assert ctx.once("a", "b", lambda key: Receipt(id="r")) == {"id": "r"}

    assert states_after(sandbox, fulfil) == ["done"]


def test_once_in_keeps_no_engine_alive(sandbox, tmp_path):
    engines = weakref.WeakSet()

    def fulfil(event, ctx):
        engines.add(engine := create_engine(f"sqlite:///{tmp_path}/shop.db"))
        ctx.once_in(engine, "a", event.event_id, str)

    assert states_after(sandbox, fulfil, 3) == ["done"] * 3
    gc.collect()
    assert len(engines) == 0


def test_once_remembers_a_success_although_its_connection_was_cut_meanwhile(postgres):
    calls = []
    with Sandbox(database_url=postgres.create_database()) as sandbox:

        def act(key):
            calls.append(key)
            with sandbox.app.app_context():
                sql.run(
                    """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                    WHERE datname = current_database() AND pid <> pg_backend_pid()"""
                )

        assert states_after(sandbox, lambda event, ctx: ctx.once("a", "b", act)) == ["done"]

    assert len(calls) == 1


def test_a_sandbox_runs_only_the_modules_that_it_names(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("first_shop", "second_shop"):
        (tmp_path / f"{name}.py").write_text(f"import {name}_hooks")
        (tmp_path / f"{name}_hooks.py").write_text(
            "import hookkeeper\nhookkeeper.handler('stripe', '*')(lambda event, ctx: None)"
        )
        with Sandbox(handlers=[name]) as sandbox:
            sandbox.send("stripe", paid(1))
            sandbox.drain()

            assert [a.step for a in sandbox.event("evt_1").attempts] == [f"{name}_hooks.<lambda>"]
        del sys.modules[name], sys.modules[f"{name}_hooks"]


def test_a_name_that_an_error_quotes_from_the_record_stays_out_of_its_group(sandbox):
    @sandbox.handler("stripe", "customer.created")
    def welcome(event, ctx):
        raise ValueError(f"no greeting for {ctx.record['name']}")

    sandbox.send("stripe", stripe_event("customer.created", {"id": "c"}, created=1))
    sandbox.send("stripe", stripe_event("customer.updated", {"id": "c", "name": "Marker"}))
    sandbox.drain()

    with sandbox.app.app_context():
        assert sql.run("SELECT message FROM causes") == [("no greeting for …",)]


@pytest.mark.parametrize(("caught", "state"), [((), "dead"), (Exception, "done")])
def test_an_action_inside_itself_does_not_wait_for_its_own_key(sandbox, caught, state):
    def fulfil(event, ctx):
        with suppress(caught):
            ctx.once("mail", "in_1", lambda key: ctx.once("mail", "in_1", str))

    assert states_after(sandbox, fulfil) == [state]


def test_once_in_refuses_a_django_alias_that_would_never_commit(tmp_path):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{tmp_path}/shop.db"}
    program = f"""
        import django
        from django.conf import settings
        settings.configure(DATABASES={{"default": {database | {"AUTOCOMMIT": False}!r}}})
        django.setup()
        from hookkeeper.testing import Sandbox, stripe_event

        with Sandbox() as sandbox:
            sandbox.handler("stripe", "*")(lambda event, ctx: ctx.once_in("default", "a", "b", str))
            sandbox.send("stripe", stripe_event("invoice.paid", {{}}, id="1"))
            sandbox.drain()
            print(sandbox.event("1").state)
    """
    run = subprocess.run([sys.executable, "-c", dedent(program)], capture_output=True, text=True)

    assert run.stdout.split() == ["dead"], run.stderr
