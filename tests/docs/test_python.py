"""The manual's Python examples."""

import contextlib
import sqlite3
import subprocess
import sys
import tomllib

import pytest
from sqlalchemy import NullPool, create_engine

import hookkeeper
from hookkeeper.demo.http_double import Answered, HttpDouble
from hookkeeper.providers import registry
from hookkeeper.testing import SECRET, Sandbox, stripe_event
from tests.docs.examples import examples, pages_with

INVOICE = {"id": "in_1", "amount_paid": 4900, "currency": "eur"}


def test_no_python_example_is_left_untried():
    assert {page: len(examples(page, "python")) for page in pages_with("python")} == {
        "README.md": 1,
        "docs/cutover.md": 2,
        "docs/forwarding.md": 1,
        "docs/handlers.md": 3,
        "docs/providers.md": 1,
        "docs/tutorial.md": 1,
    }, "Run the new example in tests/docs, then count it here."


def test_the_readme_handler_books_an_invoice_once(tmp_path, monkeypatch):
    shop_engine = create_engine(f"sqlite:///{tmp_path}/shop.db", poolclass=NullPool)
    with Sandbox() as sandbox:
        monkeypatch.setattr(hookkeeper, "handler", sandbox.handler)
        exec(*examples("README.md", "python"), {"__name__": "shop", "shop_engine": shop_engine})
        for event_id in ("evt_1", "evt_2"):
            sandbox.send("stripe", stripe_event("invoice.paid", INVOICE, id=event_id))
        sandbox.drain()

        assert [sandbox.event(id).state for id in ("evt_1", "evt_2")] == ["done", "done"]
        assert [entry.amount for entry in sandbox.ledger()] == [4900]


def test_the_handler_guide_passes_its_own_test(tmp_path):
    handlers, _lifecycle, test = examples("docs/handlers.md", "python")
    (tmp_path / "shop_handlers.py").write_text(handlers)
    (tmp_path / "test_shop.py").write_text(test)

    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-s", "--disable-plugin-autoload"],
        cwd=tmp_path,
        capture_output=True,
    )

    assert run.returncode == 0, run.stdout.decode()
    assert run.stdout.count(b"Sending a receipt") == 1
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        assert shop.execute("SELECT * FROM access").fetchall() == [("cus_1",)]


def test_the_lifecycle_orders_states_that_have_no_time(monkeypatch):
    with Sandbox(sources={"shop": {"provider": "hmac", "signature_header": "X-Sign"}}) as sandbox:
        monkeypatch.setattr(hookkeeper, "lifecycle", sandbox.lifecycle)
        exec(examples("docs/handlers.md", "python")[1], {"__name__": "shop"})
        for status in ("placed", "shipped", "paid"):
            order = {"id": "order_1", "status": status}
            sandbox.send("shop", {"id": status, "type": f"order.{status}", "data": order})
        sandbox.drain()

        assert sandbox.record("shop", "order", "order_1").status == "shipped"


def test_the_receiving_application_verifies_what_is_forwarded(closing):
    exec(*examples("docs/forwarding.md", "python"), application := {})
    shop = closing(Recorder())
    destination = {"url": shop.url, "secret": SECRET, "sources": ["stripe"]}
    with Sandbox(destinations={"shop": destination}) as sandbox:
        sandbox.send("stripe", event := stripe_event("invoice.paid", INVOICE))
        sandbox.drain()
    [request] = shop.requests

    received = application["receive"](request.body, request.headers, SECRET)
    assert received == (request.headers["idempotency-key"], event)


class Recorder(HttpDouble):
    def route(self, asked):
        return Answered({})


@pytest.fixture
def acme(tmp_path, monkeypatch):
    """Installs the provider guide's package."""
    project = tomllib.loads(examples("docs/providers.md", "toml")[-1])["project"]
    [(group, points)] = project["entry-points"].items()
    (tmp_path / "acme_hooks.py").write_text(*examples("docs/providers.md", "python"))
    (metadata := tmp_path / "acme_hooks-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: acme-hooks\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\nacme = {points['acme']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry._installed.cache_clear()
    yield
    registry._installed.cache_clear()
    sys.modules.pop("acme_hooks", None)


def test_the_added_provider_receives_an_event(acme):
    with Sandbox(sources={"acme": {"provider": "acme"}}) as sandbox:
        sandbox.send("acme", {"id": "1", "type": "order.paid", "data": {"id": "order_1"}})
        sandbox.drain()

        assert sandbox.event("1").state == "recorded"
        assert sandbox.record("acme", "order", "order_1")["id"] == "order_1"
