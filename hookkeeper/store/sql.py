"""Runs the hand-written statements of the busy paths: one statement per batch, not per row."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, count
from typing import Any, NamedTuple, cast, get_args, get_type_hints

import msgspec
from sqlalchemy import text

from hookkeeper.store import driver
from hookkeeper.store.database import db, in_transaction, live_connection, on_sqlite

Rows = Sequence[tuple[Any, ...]]
Shape = type[NamedTuple]

_POSTGRES_TYPES = {int: "int8", float: "float8", str: "text", bool: "bool"}


class Id(NamedTuple):
    id: int


def ids(values: Iterable[int]) -> list[tuple[int]]:
    """Return rows with the one column `id`."""
    return list(zip(sorted(set(values))))


def run(sql: str, **parameters: Any) -> Sequence[Any]:
    """Run a statement with `:name` parameters, and return its rows as tuples."""
    connection = live_connection()
    return driver.execute(connection, _for_driver(sql, connection.dialect.name), parameters)


def send(sql: str, **parameters: Any) -> None:
    """Like `run`, where the rows are not needed."""
    connection = live_connection()
    driver.send(connection, _for_driver(sql, connection.dialect.name), parameters)


@lru_cache(maxsize=512)
def _for_driver(sql: str, dialect: str) -> str:
    return sql if dialect == "sqlite" else str(text(sql).compile(db.engine))


def over(rows: Rows, sql: str, shape: Shape | None = None) -> list[Any]:
    """Run a statement in which `rows` are the table `given`, with a column for each field.

    Rows are named tuples or, where making those would cost too much, plain ones of a `shape`.
    Long lists take several statements, so `sql` must not sort or group across all of them.
    SQLite needs a WHERE between `FROM given` and `ON CONFLICT`. Floats must be finite.
    """
    found: list[Any] = []
    if rows:
        connection = live_connection()
        only_writes = sql.startswith(("INSERT", "UPDATE", "DELETE")) and "RETURNING" not in sql
        execute = driver.send if only_writes else driver.execute
        bind, most = (_as_values, 128) if connection.dialect.name == "sqlite" else (_as_json, 8192)
        for start in range(0, len(rows), most):
            given, parameters = bind(shape or _shape_of(rows), rows[start : start + most])
            found += execute(connection, f"{given} {sql}", parameters) or ()
    return found


def read_ahead(table: str, shape: Shape, keys: Iterable[tuple[Any, ...]]) -> None:
    """Look up keys that are about to be inserted, before taking SQLite's write lock.

    In a large index each has a page of its own, and nobody should wait while the disk finds it.
    """
    if on_sqlite() and not in_transaction():
        columns = ", ".join(shape._fields)
        over(list(keys), f"SELECT count(*) FROM given JOIN {table} USING ({columns})", shape)


def among_given() -> str:
    """Like `IN (SELECT id FROM given)`, but by index even if planned while the table was empty."""
    return "IN (SELECT id FROM given)" if on_sqlite() else "= ANY(ARRAY(SELECT id FROM given))"


def insert(table: str, rows: Rows, tail: str = "", shape: Shape | None = None) -> list[Any]:
    """Insert rows whose fields are named as the table's columns. `tail` follows the rows."""
    if not rows:
        return []
    columns = ", ".join((shape or _shape_of(rows))._fields)
    statement = f"INSERT INTO {table} ({columns}) SELECT * FROM given WHERE true {tail}"
    return over(rows, statement, shape)


def _shape_of(rows: Rows) -> Shape:
    return Id if type(rows[0]) is tuple and len(rows[0]) == 1 else cast(Shape, type(rows[0]))


def _as_values(shape: Shape, rows: Rows) -> tuple[str, list[Any]]:
    # Padded to a power of two, so that a few prepared statements serve batches of every size.
    size = 1 << (len(rows) - 1).bit_length()
    padding = (0,) * (len(rows[0]) * (size - len(rows)))
    return _values_clause(shape, size), [*chain.from_iterable(rows), *padding, len(rows)]


@cache
def _values_clause(shape: Shape, size: int) -> str:
    values = ",".join([f"({','.join('?' * len(shape._fields))})"] * size)
    # With a bare parameter as the limit, SQLite would compile the statement again at each run.
    rows = f"SELECT * FROM (VALUES {values}) LIMIT ? + 0"
    return f"WITH given({', '.join(shape._fields)}) AS ({rows})"


def _as_json(shape: Shape, rows: Rows) -> tuple[str, list[Any]]:
    """One JSON text costs the driver a fraction of what an array for each column does."""
    if clause := _numbers_clause(shape):
        literals = (msgspec.json.encode(column)[1:-1] for column in zip(*rows, strict=True))
        return clause, [*(f"{{{literal.decode()}}}" for literal in literals), len(rows)]
    clause, binary = _json_clause(shape)
    arrays = [[row[position] for row in rows] for position in binary]
    if binary:
        columns = zip(*rows, strict=True)
        rows = list(zip(*(c for n, c in enumerate(columns) if n not in binary), strict=True))
    return clause, [msgspec.json.encode(rows).decode(), *arrays, len(rows)]


@cache
def _numbers_clause(shape: Shape) -> str | None:
    """The server reads whole numbers twice as quickly from an array's text as from JSON."""
    if set(get_type_hints(shape).values()) != {int}:
        return None
    columns = ", ".join(["unnest((SELECT %s::text::int8[]))"] * len(shape._fields))
    return f"WITH given({', '.join(shape._fields)}) AS (SELECT {columns} LIMIT (SELECT %s::int8))"


@cache
def _json_clause(shape: Shape) -> tuple[str, list[int]]:
    """Return the clause, and the positions of the columns of bytes, which travel as arrays."""
    types = [(get_args(hint) or [hint])[0] for hint in get_type_hints(shape).values()]
    binary = [position for position, kind in enumerate(types) if kind is bytes]
    in_json = count()
    values = ", ".join(
        f"bytes{position}"
        if kind is bytes
        else f"(item->>{next(in_json)})::{_POSTGRES_TYPES[kind]}"
        for position, kind in enumerate(types)
    )
    # Subqueries hide the parameters, so that one plan serves batches of every size. The limit
    # changes no result, but makes the planner expect few rows and so look each up by index.
    sources = "jsonb_array_elements(%s::jsonb)" + ", unnest((SELECT %b::bytea[]))" * len(binary)
    names = ", ".join(["item", *(f"bytes{position}" for position in binary)])
    rows = f"SELECT {values} FROM ROWS FROM ({sources}) sent({names}) LIMIT (SELECT %s::int8)"
    return f"WITH given({', '.join(shape._fields)}) AS ({rows})", binary
