from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event, func, select
from sqlalchemy.exc import IntegrityError

from hookkeeper.store import browsing, holdings, sql
from hookkeeper.store.database import db, live_connection, transaction
from hookkeeper.store.tables.events import InboxEntry
from hookkeeper.testing import Sandbox
from tests.support.events import paid


class Row(NamedTuple):
    whole: int | None
    first_bytes: bytes | None
    real: float | None
    words: str | None
    flag: bool
    more_bytes: bytes


ROWS = st.builds(
    Row,
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.binary(),
    st.none() | st.floats(allow_nan=False, allow_infinity=False),
    st.none() | st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.booleans(),
    st.binary(),
)


@pytest.fixture
def connected(sandbox, closing):
    closing(sandbox.app.app_context())


def enqueue(*event_pks):
    sql.over(sql.ids(event_pks), "INSERT INTO inbox (event_pk) SELECT id FROM given")


@settings(max_examples=60)
@given(rows=st.lists(ROWS, max_size=5))
def test_every_value_reaches_the_database_as_it_is(connected, rows):
    assert sql.over(rows, "SELECT * FROM given") == rows


def test_a_list_of_any_length_arrives_whole(connected):
    for length in (1, 3, 128, 129, 8193):
        assert sql.over(sql.ids(range(length)), "SELECT * FROM given") == sql.ids(range(length))


def test_a_write_that_fails_in_a_pipeline_undoes_the_others(connected):
    with pytest.raises(IntegrityError), transaction(pipelined=True):  # noqa: PT012
        enqueue(1, 2)
        enqueue(2)
        enqueue(3)
    with transaction(pipelined=True):
        enqueue(4)

    assert sql.run("SELECT event_pk FROM inbox") == [(4,)]


def test_the_orm_sees_a_pipelines_earlier_writes_and_shares_their_fate(connected):
    with pytest.raises(KeyError), transaction(pipelined=True):  # noqa: PT012
        enqueue(1, 2)
        seen = db.session.scalar(select(func.count()).select_from(InboxEntry))
        db.session.add(InboxEntry(event_pk=3))
        db.session.flush()
        raise KeyError

    assert (seen, sql.run("SELECT event_pk FROM inbox")) == (2, [])


def test_writes_held_back_by_a_failed_pipeline_do_not_reach_its_connections_next_user(
    sandbox, connected
):
    def use_the_pool():
        with sandbox.app.app_context():
            sql.run("SELECT 1")

    def from_another_thread(*_):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(use_the_pool).result()

    live_connection()
    event.listen(db.session(), "after_transaction_end", from_another_thread, once=True)
    with pytest.raises(KeyError), transaction(pipelined=True):  # noqa: PT012
        enqueue(1)
        sql.run("SELECT 1")
        enqueue(2)
        raise KeyError

    assert sql.run("SELECT event_pk FROM inbox") == []


def test_sqlite_compiles_a_batch_statement_once(closing):
    closing(closing(Sandbox()).app.app_context())
    compiled = []
    live_connection().connection.set_authorizer(lambda *what: compiled.append(what) or 0)
    enqueue(1, 2, 3)
    at_first = len(compiled)

    enqueue(4, 5, 6, 7)

    assert len(compiled) == at_first > 0


def test_plans_made_on_empty_tables_read_no_more_as_the_tables_grow(postgres, closing):
    sandbox, events = closing(Sandbox(database_url=postgres.create_database())), 150

    @sandbox.handler("stripe", "*")
    def post_and_send_the_next(event, ctx):
        ctx.ledger.post(event.event_id, 100, "eur")
        if event.id < events:
            sandbox.send("stripe", paid(event.id + 1, invoice=event.id // 2 + 1))

    sandbox.send("stripe", paid(1))
    sandbox.drain()
    with sandbox.app.app_context():
        for connection in [db.engine.connect() for _ in range(db.engine.pool.checkedin())]:
            with connection:
                connection.exec_driver_sql("SELECT pg_stat_force_next_flush()")
        read = dict(
            sql.run("SELECT relname, seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables")
        )

    assert read["records"] > 0
    assert {table: rows for table, rows in read.items() if rows > 20 * events} == {}


def test_a_quiet_sources_records_are_found_without_reading_a_busy_ones(postgres, closing):
    closing(closing(Sandbox(database_url=postgres.create_database())).app.app_context())
    sql.run(
        """INSERT INTO records (source, type, object_id, created, deleted, updated_at, data)
        SELECT 'busy', 'charge', n, false, false, 1, '{}' FROM generate_series(1, 20000) n"""
    )
    sql.run("ANALYZE records")

    def rows_read_for(source):
        query = "SELECT idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'records'"
        with transaction():
            [(before,)] = sql.run(query)
            browsing.records(50, None, source=source)
            holdings.newest_records(source, "charge", 50)
            next(holdings.records(source, "charge", 0), None)
            return sql.run(query)[0][0] - before

    assert all(rows_read_for("busy") for _ in range(8))  # Enough for the plans to be kept.
    assert rows_read_for("quiet") < 100
