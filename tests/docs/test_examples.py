import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hookkeeper.settings import Destination, Settings, Source
from hookkeeper.testing import SECRET, stripe_event
from tests.docs.examples import ROOT, examples
from tests.support.installation import eventually

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_handler_guide_passes_its_own_test(tmp_path):
    handlers, _lifecycle, test = examples("docs/handlers.md", "python")
    (tmp_path / "shop_handlers.py").write_text(handlers)
    (tmp_path / "test_shop.py").write_text(test)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE access (customer)")

        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-s", "--basetemp=scratch"],
            cwd=tmp_path,
            capture_output=True,
        )

        assert run.returncode == 0, run.stdout.decode()
        assert run.stdout.count(b"Sending a receipt") == 1
        assert shop.execute("SELECT * FROM access").fetchall() == [("cus_1",)]


def test_init_leads_to_a_first_handled_event(install, monkeypatch):
    site = install()
    assert "already exists" in site.run("init").stderr
    (site.folder / "hookkeeper.toml").unlink()
    assert site.run("init").returncode == 0
    assert "sources.stripe.secrets: env:STRIPE_WEBHOOK_SECRET" in site.run("serve").stderr

    monkeypatch.setitem(os.environ, "STRIPE_WEBHOOK_SECRET", SECRET)
    site.start()
    payment = {"id": "in_1", "amount_paid": 2000, "currency": "usd"}
    site.send("stripe", stripe_event("invoice.paid", payment, id="e", livemode=False))

    eventually(lambda: site.state("e") == "done")
    assert site.query("SELECT reference, amount FROM ledger_entries") == [("in_1", 2000)]


@pytest.mark.parametrize("section", [Settings, Source, Destination])
def test_every_key_of_the_configuration_is_documented(section):
    docs = "".join(page.read_text() for page in PAGES)
    keys = set(section.model_fields) - {"path", "name"}

    assert {key for key in keys if not re.search(rf"[`\[.]{key}[`\].]", docs)} == set()


def test_every_link_between_pages_leads_somewhere():
    broken = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        if not (page.parent / target).exists()
    ]

    assert broken == []
