from datetime import UTC, datetime
from decimal import Decimal

import pytest
from sqlalchemy import NullPool, create_engine, text

from hookkeeper.providers.sameness import changed
from hookkeeper.reconcile import decisions, resolving
from tests.reconcile.conftest import DAY, HOUR, NOW, found

AN_HOUR_AGO = NOW - HOUR


@pytest.fixture
def with_table(make_books, shop):
    return lambda **keys: make_books(events=["none"], tables=[shop.table | keys])


@pytest.fixture
def charge(stripe):
    return lambda at=AN_HOUR_AGO, **fields: stripe.create("charge", at=at, **fields).object


def test_each_kind_of_difference_is_found_and_none_is_repaired(
    database_url, with_table, shop, charge
):
    right, wrong, unbooked, twice = (charge() for _ in range(4))
    for booked in (right, wrong | {"amount": 1500}, twice, twice, right | {"id": "ch_ghost"}):
        shop.book(booked)
    shop.book(right, id="ch_too_old", created=NOW - 90 * DAY)
    shop.book(right, id="ch_too_new", created=NOW)
    shop.book(right, id=None)
    shop.book(charge(), created=NOW)  # Booked late, so only its row is outside the window.
    shop.book(charge(at=NOW - 90 * DAY), created=AN_HOUR_AGO)
    before = shop.db.execute("select * from payments").fetchall()

    report = with_table().run()

    assert found(report) == {
        ("table", "fields_differ", wrong["id"], "open"),
        ("table", "fields_differ", twice["id"], "open"),
        ("table", "missing_locally", unbooked["id"], "open"),
        ("table", "missing_at_provider", "ch_ghost", "open"),
    }
    assert report["in_question"] == {"USD": 500 + 2000 + 2000}
    (total,) = (t for t in report["totals"] if t["currency"] == "USD")
    assert (total["provider_amount"], total["local_amount"]) == (12_000, 11_500)
    assert shop.db.execute("select * from payments").fetchall() == before


def test_a_diff_that_persists_is_one_item_and_closes_by_itself(with_table, shop, charge):
    books, unbooked = with_table(), charge()
    shop.book(unbooked, id="ch_ghost")
    first = books.run()["diffs"]
    books.sandbox.advance(DAY)

    assert [diff["number"] for diff in books.run()["diffs"]] == [diff["number"] for diff in first]
    shop.book(unbooked)
    shop.forget("ch_ghost")
    assert found(books.run()) == set()
    assert {diff["state"] for diff in books.report(1)["diffs"]} == {"gone"}


def test_an_accepted_diff_stays_accepted_until_its_values_change(with_table, shop, charge):
    books = with_table()
    shop.book(charge(), amount=1999)
    books.act(decisions.accept, books.run()["diffs"][0], "A rounding error.")
    books.sandbox.advance(DAY)

    (diff,) = books.run()["diffs"]
    assert diff["state"] == "accepted"
    assert list(diff["provider"]) == ["amount", "status"]  # The same in every process.
    assert books.today() == "clean"
    shop.db.execute("update payments set amount = 19")
    assert [diff["state"] for diff in books.run()["diffs"]] == ["open"]


def test_one_diff_can_be_rechecked_now(with_table, shop, charge):
    books, unbooked = with_table(), charge()
    (diff,) = books.run()["diffs"]

    shop.book(unbooked, amount=1)
    assert books.act(resolving.recheck, diff)["changed"] == ["amount"]
    shop.db.execute("update payments set amount = 2000")
    assert books.act(resolving.recheck, diff)["state"] == "gone"


def test_only_the_chosen_statuses_need_a_row(with_table, charge):
    charge(status="failed")

    assert found(with_table(statuses=["succeeded"]).run()) == set()


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"query": "select id, amount from payments"}, "no column named `created`"),
        ({"query": "select id, created, amount as cents from payments"}, "`cents` is not a field"),
        ({"query": "select id || 'x' as id, 'soon' as created from payments"}, "no readable"),
        ({"query": "select * from nowhere"}, "no such table"),
        ({"query": "delete from payments returning id, created"}, "readonly"),
        ({"database_url": "sqlite:///mistyped.db"}, "unable to open"),
    ],
)
def test_a_table_that_cannot_be_compared_is_never_clean(with_table, shop, charge, keys, reason):
    shop.book(charge())

    report = with_table(**keys).run()

    assert report["status"] == "partial"
    assert reason in " ".join(report["not_checked"])
    assert shop.db.execute("select count(*) from payments").fetchone() == (1,)


def test_postgresql_is_read_in_its_own_types_and_cannot_be_written(with_table, postgres, charge):
    url, booked = postgres.create_database(), charge()
    engine = create_engine(url, poolclass=NullPool)
    with engine.begin() as shop:
        shop.execute(
            text("create table p as select cast(:id as text) id, to_timestamp(:created) created"),
            booked,
        )
    query = "select id, created, 2000.00 as amount, true as paid, 'USD'::char(5) as currency from p"
    deleting = "with gone as (delete from p returning *) select * from gone"

    assert found(with_table(database_url=url, query=f"{query} where id like 'ch%';").run()) == set()
    assert with_table(database_url=url, query=deleting).run()["status"] == "partial"
    with engine.begin() as shop:
        assert shop.scalar(text("select count(*) from p")) == 1


@pytest.mark.parametrize(
    ("name", "first", "second", "same"),
    [
        ("total", "10.0", "10.00", True),
        ("total", 1000, str(Decimal("1000.0")), True),
        ("total", "10.01", "10.00", False),
        ("total", 0, None, False),
        ("code", "007", "7", False),
        ("paid", True, "t", True),
        ("paid", False, None, False),
        ("paid", True, "maybe", False),
        ("note", "", None, True),
        ("amount", 0, "0E-8", True),
        ("amount", "0", "0E-8", True),
        ("amount", 0, "1E-8", False),
        ("currency", "usd", "USD", True),
        ("customer", "cus_a", "cus_A", False),
        ("at", "2027-01-02T05:00:00-05:00", "2027-01-02T10:00:00Z", True),
        ("at", datetime(2027, 1, 2, tzinfo=UTC).timestamp(), "2027-01-02 00:00:00", True),
        ("at", None, "2027-01-02 00:00:00", False),
    ],
)
def test_values_are_compared_not_their_spelling(name, first, second, same):
    assert changed({name: first, "ours_lacks": 1}, {name: second}) == ([] if same else [name])


def test_an_id_that_is_an_email_is_masked_in_the_report(make_books, shop):
    shop.book({"id": "customer-12@example.com", "created": NOW - HOUR, "status": "", "amount": 1})

    (diff,) = make_books(events=["*"], tables=[shop.table]).run()["diffs"]

    assert "customer-12" not in diff["id"]


def test_a_recheck_asks_in_the_endpoints_version(with_table, shop, stripe, charge):
    stripe.add_endpoint("https://a.example/hooks/pay", api_version="2020-08-27")
    books = with_table()
    shop.book(charge(), amount=1)
    (diff,) = books.run()["diffs"]

    books.act(resolving.recheck, diff)

    assert stripe.requests[-1].headers.get("stripe-version") == "2020-08-27"
