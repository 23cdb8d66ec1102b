"""Pages and replies about every source take no statement for each."""

import pytest
from sqlalchemy import event

from hookkeeper.reconcile import requests
from hookkeeper.store import driver, sql
from hookkeeper.store.database import db, transaction
from hookkeeper.testing import stripe_event
from tests.support import access

NAMES = [f"shop-{number}" for number in range(12)]


@pytest.fixture
def shops(make_sandbox, stripe_double):
    keys = {"provider": "stripe", "api_key": stripe_double.api_key, "api_base": stripe_double.url}
    return make_sandbox(sources=dict.fromkeys(NAMES, keys))


@pytest.fixture
def statements(shops, monkeypatch):
    """Counts those of one call, on SQLAlchemy and on the driver alike."""
    seen, execute = [], driver.execute
    monkeypatch.setattr(driver, "execute", lambda *given: seen.append(1) or execute(*given))
    with shops.app.app_context():
        event.listen(db.engine, "before_cursor_execute", lambda *_: seen.append(1))

    def count(get, path):
        seen.clear()
        get(path).raise_for_status()
        return len(seen)

    return count


def hold(shops, name, amount=100):
    charge = {"id": f"ch_{amount}", "amount": amount, "currency": "eur"}
    shops.send(name, stripe_event("charge.succeeded", charge, livemode=False))


def test_twelve_busy_sources_take_as_many_statements_as_one(shops, statements):
    page, api = access.signed_in(shops, "viewer"), access.api(shops, "viewer")
    paths = ["/reconciliation", "/sources", "/?period=week&compare=all"]
    asked = [(page.get, path) for path in paths]
    asked += [(api.get, f"/api/v1{path}") for path in [*paths[:2], "/trends?metric=received"]]

    def counts_with(names):
        for name in names:
            hold(shops, name)
            with shops.app.app_context():
                requests.start(shops.settings.sources[name], "test")
        api.get("/api/v1/stats")  # A token's first use is noted.
        return [statements(*request) for request in asked]

    with_one = counts_with(NAMES[:1])
    assert counts_with(NAMES[1:]) == with_one
    assert max(with_one) < 24


def test_each_source_keeps_its_own_figures_and_the_least_settled_come_first(shops):
    hold(shops, "shop-7", 100)
    hold(shops, "shop-7", 20)
    hold(shops, "shop-9", 3)
    page, api = access.signed_in(shops, "viewer"), access.api(shops, "viewer")

    review = api.get("/api/v1/reconciliation").json()
    assert {
        day["source"]: (day["unfinished_events"], day["unfinished_amounts"])
        for day in review["days"]
        if day["state"] == "open"
    } == {"shop-7": ({"held": 2}, {"EUR": 120}), "shop-9": ({"held": 1}, {"EUR": 3})}
    assert review["verdict"] == (
        "Today is not settled: each of 12 sources has not been checked today "
        "and 3 events are dead, held or overdue."
    )
    trend = api.get("/api/v1/trends?metric=received&last=2").json()
    assert {name: sum(bars) for name, bars in trend["sources"].items()} == {
        "shop-7": 2,
        "shop-9": 1,
    }
    table, one = page.get("/reconciliation").text, page.get("/reconciliation?source=shop-9").text
    assert table.index("shop-7") < table.index("shop-9") < table.index("shop-0")
    assert ("Days of shop-9" in one, "shop-7" in one) == (True, False)


def test_a_backfilled_event_is_not_a_sources_last_delivery(shops):
    for amount in (1, 2):
        hold(shops, "shop-1", amount)
        shops.advance(60)
    with shops.app.app_context(), transaction():
        sql.run("UPDATE events SET backfilled = true WHERE amount = 2")
    api = access.api(shops, "viewer")

    last = {s["name"]: s["last_delivery_at"] for s in api.get("/api/v1/sources").json()["items"]}

    delivered = api.get("/api/v1/events").json()["items"][-1]["received_at"]
    assert last == dict.fromkeys(NAMES) | {"shop-1": delivered}


def test_the_overview_stays_short_and_lists_every_source_when_asked(shops):
    for name in NAMES:
        hold(shops, name)
    page, api = access.signed_in(shops, "viewer"), access.api(shops, "viewer")

    concerns = api.get("/api/v1/concerns").json()["items"]

    assert [c["title"] for c in concerns if c["kind"] == "Held"][6:] == ["6 more sources"]
    queries = ("", "source=shop-3", "compare=all")
    assert [page.get(f"/?{q}").text.count("/sources?source=") for q in queries] == [0, 1, 12]
