"""Reads the application's own database, which is opened read-only."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
import pysqlite3
from sqlalchemy import CursorResult, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from hookkeeper.providers.times import read_time
from hookkeeper.settings.reconcile import Table
from hookkeeper.text import as_key, clean

_BATCH = 2000
# On any other database, the transaction is rolled back.
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}


class TableError(Exception):
    """The message names the cause, and holds no password."""


class Row(NamedTuple):
    id: str
    created_at: float | None
    values: dict[str, Any]


def columns(table: Table, folder: Path) -> list[str]:
    """Return the columns that are compared."""
    with _result(table, folder) as (names, _):
        return [name for name in names if name not in ("id", "created")]


def rows(table: Table, folder: Path) -> Iterator[list[Row]]:
    """Yield batches. A row without an id, such as an order not yet paid, is left out."""
    with _result(table, folder) as (names, result):
        for batch in result.partitions(_BATCH):
            plain = msgspec.to_builtins([tuple(row) for row in batch], enc_hook=str)
            named = (dict(zip(names, values, strict=True)) for values in plain)
            yield [
                Row(as_key(id), read_time(row.pop("created")), row)
                for row in named
                if (id := str(row.pop("id") or "").strip())
            ]


@contextmanager
def _result(table: Table, folder: Path) -> Iterator[tuple[list[str], CursorResult[Any]]]:
    try:
        with _engine(table.database_url, folder).connect() as connection:
            if statement := _READ_ONLY.get(connection.dialect.name):
                connection.exec_driver_sql(statement)
                connection.commit()
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            with streaming.exec_driver_sql(table.query.strip().rstrip(";")) as result:
                names = [name.lower() if name.isupper() else name for name in result.keys()]  # noqa: SIM118
                if lacking := [name for name in ("id", "created") if name not in names]:
                    raise TableError(f"The query returns no column named `{lacking[0]}`.")
                yield names, result
    except (SQLAlchemyError, ImportError) as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        raise TableError(f"The query failed: {clean(cause)}") from None


def _engine(database_url: str, folder: Path) -> Engine:
    url = make_url(database_url)
    if url.drivername == "postgres":
        url = url.set(drivername="postgresql")
    if url.get_backend_name() != "sqlite":
        waits = {"connect_timeout": 10} if url.get_driver_name().startswith("psycopg") else {}
        return create_engine(url, poolclass=NullPool, connect_args=waits)
    # A mistyped path must not create an empty database.
    file = url.database or ""
    file = file if file.startswith("file:") else f"file:{quote(str(folder / file))}"
    url = url.set(database=file).update_query_dict({"mode": "ro", "uri": "true"})
    return create_engine(url, poolclass=NullPool, module=pysqlite3.dbapi2)
