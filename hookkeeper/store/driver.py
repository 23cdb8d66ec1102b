"""Runs statements on the database's own driver. SQLAlchemy's results cost more than most do."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

Parameters = Sequence[Any] | Mapping[str, Any]

_HELD_BACK = "held back"


def execute(connection: Connection, sql: str, parameters: Parameters = ()) -> list[Any]:
    """Return plain tuples."""
    driver: Any = connection.connection.dbapi_connection
    dialect = connection.dialect
    try:
        if dialect.name == "sqlite":
            return list(driver.execute(sql, parameters))
        if held_back := connection.info.get(_HELD_BACK):
            with driver.pipeline():
                while held_back:
                    driver.execute(*held_back.pop(0), prepare=True, binary=True)
                cursor = driver.execute(sql, parameters, prepare=True, binary=True)
        else:
            cursor = driver.execute(sql, parameters, prepare=True, binary=True)
        return cursor.fetchall() if cursor.pgresult.nfields else []
    except dialect.loaded_dbapi.Error as error:
        if is_lost := dialect.is_disconnect(error, driver, None):
            connection.invalidate()
        raise DBAPIError.instance(
            sql, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_lost
        ) from error


def send(connection: Connection, sql: str, parameters: Parameters = ()) -> None:
    """Like `execute`, for a statement whose rows are not needed. See `pipeline`."""
    if (held_back := connection.info.get(_HELD_BACK)) is None:
        execute(connection, sql, parameters)
    else:
        held_back.append((sql, parameters))


@contextmanager
def pipeline(connection: Connection) -> Iterator[None]:
    """Hold back what is sent until the next `execute`, which raises any error of theirs.

    They then share its round trip to PostgreSQL, which costs more than a small statement does.
    """
    info = connection.info
    info[_HELD_BACK] = []
    try:
        yield
    finally:
        info.pop(_HELD_BACK, None)


def catch_up(connection: Connection, *_: object) -> None:
    """Keep the order, before SQLAlchemy runs a statement itself."""
    if held_back := connection.info.get(_HELD_BACK):
        execute(connection, *held_back.pop())
