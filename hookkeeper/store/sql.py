"""Runs the hand-written statements of the busy paths: one statement per batch, not per row."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple, get_args, get_type_hints

from sqlalchemy import text

from hookkeeper.store.database import db, execute, on_sqlite

_CHUNK = 512
_POSTGRES_TYPES = {int: "int8", float: "float8", str: "text", bytes: "bytea", bool: "bool"}


class Id(NamedTuple):
    id: int


def ids(values: Iterable[int]) -> list[Id]:
    return [Id(value) for value in sorted(set(values))]


def run(sql: str, **parameters: Any) -> Sequence[Any]:
    """Run a statement with `:name` parameters, and return its rows as tuples."""
    connection = db.session().connection()
    return execute(connection, _for_driver(sql, connection.dialect.name), parameters)


@lru_cache(maxsize=512)
def _for_driver(sql: str, dialect: str) -> str:
    return sql if dialect == "sqlite" else str(text(sql).compile(db.engine))


def over(rows: Sequence[NamedTuple], sql: str) -> list[Any]:
    """Run a statement in which `rows` are the table `given`, with a column for each field.

    Long lists take several statements, so `sql` must not sort or group across all of them.
    SQLite needs a WHERE between `FROM given` and `ON CONFLICT`.
    """
    found: list[Any] = []
    for start in range(0, len(rows), _CHUNK):
        connection = db.session().connection()
        bind = _as_values if connection.dialect.name == "sqlite" else _as_arrays
        given, parameters = bind(rows[start : start + _CHUNK])
        found += execute(connection, f"{given} {sql}", parameters)
    return found


def among_given() -> str:
    """Like `IN (SELECT id FROM given)`, but by index even if planned while the table was empty."""
    return "IN (SELECT id FROM given)" if on_sqlite() else "= ANY(ARRAY(SELECT id FROM given))"


def insert(table: str, rows: Sequence[NamedTuple], tail: str = "") -> list[Any]:
    """Insert rows whose fields are named as the table's columns. `tail` follows the rows."""
    if not rows:
        return []
    columns = ", ".join(rows[0]._fields)
    return over(rows, f"INSERT INTO {table} ({columns}) SELECT * FROM given WHERE true {tail}")


def _as_values(rows: Sequence[NamedTuple]) -> tuple[str, tuple[Any, ...]]:
    # Padded to a power of two, so that a few prepared statements serve batches of every size.
    size = 1 << (len(rows) - 1).bit_length()
    padding = (0,) * (len(rows[0]) * (size - len(rows)))
    return _values_clause(type(rows[0]), size), (*chain.from_iterable(rows), *padding, len(rows))


@cache
def _values_clause(row_type: type[NamedTuple], size: int) -> str:
    values = ",".join([f"({','.join('?' * len(row_type._fields))})"] * size)
    return f"WITH given({', '.join(row_type._fields)}) AS (SELECT * FROM (VALUES {values}) LIMIT ?)"


def _as_arrays(rows: Sequence[NamedTuple]) -> tuple[str, tuple[Any, ...]]:
    if len(rows) == 1:  # The usual case at a low rate, where arrays would double the cost.
        return _row_clause(type(rows[0])), tuple(rows[0])
    clause, types = _arrays_clause(type(rows[0]))
    columns = [
        [None if value is None else float(value) for value in column]  # psycopg refuses a mix
        if kind is float
        else list(column)
        for kind, column in zip(types, zip(*rows, strict=True), strict=True)
    ]
    return clause, tuple(columns)


@cache
def _arrays_clause(row_type: type[NamedTuple]) -> tuple[str, list[type]]:
    types = _types(row_type)
    # The subquery hides each array's length, so that one plan serves batches of every size.
    arrays = ", ".join(f"(SELECT %b::{_POSTGRES_TYPES[kind]}[])" for kind in types)
    return f"WITH given({', '.join(row_type._fields)}) AS (SELECT * FROM unnest({arrays}))", types


@cache
def _row_clause(row_type: type[NamedTuple]) -> str:
    values = ", ".join(f"%b::{_POSTGRES_TYPES[kind]}" for kind in _types(row_type))
    return f"WITH given({', '.join(row_type._fields)}) AS (SELECT {values})"


def _types(row_type: type[NamedTuple]) -> list[type]:
    return [(get_args(hint) or [hint])[0] for hint in get_type_hints(row_type).values()]
