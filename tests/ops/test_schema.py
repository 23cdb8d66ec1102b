import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine, inspect, text

from hookkeeper.checking import connections
from hookkeeper.errors import UserError
from hookkeeper.store import schema, sql
from hookkeeper.store.database import db, on_sqlite, transaction

DEFINITIONS = {
    "sqlite": "SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL AND type = 'index'",
    "postgresql": "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'",
}


def described(connection):
    """What Alembic's comparison leaves out: keys, defaults, partial indexes, table options."""
    indexes = dict(connection.execute(text(DEFINITIONS[connection.dialect.name])).all())
    indexes.pop(f"{schema.VERSION_TABLE}_pkc", None)
    tables = {}
    for name in schema.metadata().tables:
        tables[name] = [inspect(connection).get_pk_constraint(name)["constrained_columns"]]
        tables[name] += [{c["name"]: c["default"] for c in inspect(connection).get_columns(name)}]
        if connection.dialect.name == "sqlite":
            query = text("SELECT sql FROM sqlite_master WHERE name = :name")
            ddl = connection.scalar(query, {"name": name})
            tables[name] += ["WITHOUT ROWID" in ddl, "AUTOINCREMENT" in ddl]
    return indexes, tables


def test_the_migrations_produce_the_models_schema(sandbox, request):
    with sandbox.app.app_context():
        connection = db.session.connection()
        options = {"version_table": schema.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata()) == []

        empty = (
            "sqlite://" if on_sqlite() else request.getfixturevalue("postgres").create_database()
        )
        engine = create_engine(empty)
        with engine.begin() as from_models:
            schema.metadata().create_all(from_models)
            assert described(connection) == described(from_models)
        engine.dispose()


def test_a_database_from_a_newer_release_is_refused(sandbox):
    with sandbox.app.app_context():
        with transaction():
            sql.run(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")

        with pytest.raises(UserError, match=r"newer Hookkeeper.*9999.*Upgrade"):
            schema.migrate()


def test_another_programs_tables_are_left_alone(make_sandbox, database_url, install):
    engine = create_engine(database_url)
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE events (name text)"))
    engine.dispose()

    with pytest.raises(UserError, match="table named events that Hookkeeper did not create"):
        make_sandbox()
    assert next(connections.run(install(database_url=database_url).settings)).verdict == "FAIL"


@pytest.mark.parametrize("encoding", ["latin1", "sql_ascii"])
def test_a_database_that_cannot_hold_all_text_is_refused(install, postgres, encoding):
    postgres.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")

    run = install(database_url=postgres.url(encoding)).run("migrate")

    assert (run.returncode, "ENCODING 'UTF8'" in run.stderr) == (2, True), run.stderr
