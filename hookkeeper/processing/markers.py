"""`ctx.once_in`: a marker row in the caller's database, committed with the caller's writes."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakSet

from sqlalchemy import (
    Column,
    Connection,
    Engine,
    MetaData,
    String,
    Table,
    bindparam,
    inspect,
    select,
)
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.schema import CreateTable

from hookkeeper.errors import PermanentError


class Marker(NamedTuple):
    effect_key: str
    source: str
    action: str
    reference: str
    event_id: str


TABLE = Table(
    "hookkeeper_effects",
    MetaData(),
    Column("effect_key", String(36), primary_key=True),
    *(Column(name, String(255), nullable=False) for name in Marker._fields[1:]),
)
_MARKED_BY = select(TABLE.c.event_id).filter_by(effect_key=bindparam("effect_key"))
_prepared: WeakSet[object] = WeakSet()
"""Engines and Django connections whose database has the table. It keeps none of them alive."""


def run_once(database: Engine | str, marker: Marker, write: Callable[[Any], object]) -> str | None:
    """Return None if `write` ran now, or else the id of the event for which it did."""
    if isinstance(database, str):
        return _in_django(database, marker, write)
    if not isinstance(database, Engine):
        raise PermanentError("once_in takes a SQLAlchemy Engine or a Django database alias.")
    if database not in _prepared:
        _create_table(
            database,
            lambda: inspect(database).has_table(TABLE.name),
            lambda: TABLE.create(database),
            DBAPIError,
        )
    with database.connect() as connection:
        _leave_autocommit(connection)
        try:
            # First, so that a second caller waits here for the first one's commit.
            connection.execute(TABLE.insert(), marker._asdict())
        except IntegrityError:
            connection.rollback()
            return str(connection.execute(_MARKED_BY, marker._asdict()).scalar_one())
        write(connection)
        # PostgreSQL turns the commit into a silent rollback if `write` swallowed an error.
        connection.execute(_MARKED_BY, marker._asdict()).one()
        connection.commit()
    return None


def _leave_autocommit(connection: Connection) -> None:
    """Under autocommit the marker would outlive a failed write."""
    driver = connection.connection.dbapi_connection
    if driver is not None and connection.dialect.detect_autocommit_setting(driver):
        level = "SERIALIZABLE" if connection.dialect.name == "sqlite" else "READ COMMITTED"
        connection.execution_options(isolation_level=level)


def _in_django(alias: str, marker: Marker, write: Callable[[Any], object]) -> str | None:
    from django import db
    from django.db import transaction

    connection = db.connections[alias]
    if connection.in_atomic_block or not connection.get_autocommit():
        raise PermanentError(
            "once_in must commit, so it cannot run inside transaction.atomic() "
            "or with Django's autocommit off."
        )
    with connection.cursor() as cursor:
        if connection not in _prepared:
            _create_table(
                connection,
                lambda: TABLE.name in connection.introspection.table_names(),
                lambda: cursor.execute(str(CreateTable(TABLE))),
                db.DatabaseError,
            )
        with transaction.atomic(using=alias):
            try:
                with transaction.atomic(using=alias):
                    cursor.execute(f"INSERT INTO {TABLE.name} VALUES (%s, %s, %s, %s, %s)", marker)
            except db.IntegrityError:
                return _django_marker(cursor, marker)
            write(connection)
            _django_marker(cursor, marker)
    return None


def _django_marker(cursor: Any, marker: Marker) -> str:
    cursor.execute(f"SELECT event_id FROM {TABLE.name} WHERE effect_key = %s", marker[:1])
    return str(cursor.fetchone()[0])


def _create_table(
    database: object,
    exists: Callable[[], bool],
    create: Callable[[], object],
    refusal: type[Exception],
) -> None:
    try:
        if not exists():
            create()
    except refusal:
        if not exists():  # Otherwise another worker got there first.
            raise
    _prepared.add(database)
