"""Copies every row from one database to another of the same schema, of either kind."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pysqlite3
from flask import Flask
from sqlalchemy import JSON, Table

from hookkeeper.errors import UserError
from hookkeeper.store import connecting, database, schema, wal
from hookkeeper.store.database import db

Progress = Callable[[str, float], None]
Row = tuple[Any, ...]

PASSING = frozenset({"processes"})
"""Tables whose rows mean nothing in a copy."""
_PAGES_AT_ONCE = 64
_ROWS_PER_REPORT = 50


@contextmanager
def opened(url: str) -> Iterator[None]:
    """Make another database the current one for the block."""
    app = Flask(__name__)
    connecting.connect(app, url)
    with app.app_context():
        try:
            yield
        finally:
            db.session.remove()
            db.engine.dispose()


def is_database_error(error: Exception) -> bool:
    """SQLAlchemy and both drivers each have a base class of this name."""
    return any(kind.__name__ == "DatabaseError" for kind in type(error).__mro__)


def tables() -> list[Table]:
    return [table for table in schema.metadata().sorted_tables if table.name not in PASSING]


@dataclass
class Driver:
    """The driver's own connection: a million events are too many rows for anything thicker."""

    connection: Any
    sqlite: bool

    @classmethod
    def current(cls) -> "Driver":
        return cls(db.session.connection().connection.driver_connection, database.on_sqlite())

    def value(self, query: str) -> Any:
        row = self.connection.execute(query).fetchone()
        return row and row[0]

    def estimate(self, table: Table) -> int:
        """Return about how many rows it has. To count them, PostgreSQL would read them all."""
        if self.sqlite:
            return int(self.value(f'SELECT count(*) FROM "{table.name}"'))
        return int(self.value(f"SELECT pg_stat_get_live_tuples('{table.name}'::regclass)"))

    @contextmanager
    def rows(self, table: Table) -> Iterator[Iterable[Row]]:
        columns = (
            f'CAST("{c.name}" AS text)' if isinstance(c.type, JSON) else f'"{c.name}"'
            for c in table.columns
        )
        query = f'SELECT {", ".join(columns)} FROM "{table.name}"'
        if self.sqlite:
            cursor = self.connection.cursor()
        else:  # The server then rests when we do, instead of filling its socket with megabytes.
            cursor = self.connection.cursor("copying", binary=True)
            cursor.itersize = _ROWS_PER_REPORT
        with closing(cursor):
            yield cursor.execute(query)

    def load(self, table: Table, rows: Iterable[Row]) -> None:
        names = ", ".join(f'"{column.name}"' for column in table.columns)
        if self.sqlite:
            slots = ", ".join("?" * len(table.columns))
            self.connection.executemany(
                f'INSERT INTO "{table.name}" ({names}) VALUES ({slots})', rows
            )
            return
        with self.connection.cursor().copy(f'COPY "{table.name}" ({names}) FROM STDIN') as copy:
            for row in rows:
                copy.write_row(row)

    def last_id(self, table: Table) -> int | None:
        """Return the highest id ever given out, which may belong to a row that is gone."""
        if self.sqlite:
            query = f"SELECT seq FROM sqlite_sequence WHERE name = '{table.name}'"
        else:
            query = f"SELECT pg_sequence_last_value({_sequence(table)}::regclass)"
        return self.value(query) or None

    def continue_after(self, table: Table, last_id: int) -> None:
        if self.sqlite:
            self.connection.execute(f"DELETE FROM sqlite_sequence WHERE name = '{table.name}'")
            self.connection.execute(
                f"INSERT INTO sqlite_sequence VALUES ('{table.name}', {last_id})"
            )
        else:
            self.connection.execute(f"SELECT setval({_sequence(table)}, {last_id})")


def _sequence(table: Table) -> str:
    return f"pg_get_serial_sequence('{table.name}', 'id')"


@contextmanager
def snapshot() -> Iterator[Driver]:
    """Read the current database as of one moment, without holding up its writers."""
    source = Driver.current()
    if source.sqlite:
        source.connection.execute("BEGIN")
    else:
        source.connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        _allow_long_scans(source)
    source.value(f"SELECT 1 FROM {schema.VERSION_TABLE}")  # The first read fixes the moment.
    try:
        yield source
    finally:
        source.connection.rollback()
        wal.write_back()  # The log has grown for as long as the snapshot was held.


def copy_rows(source: Driver, progress: Progress) -> None:
    """Fill the current database, in the caller's transaction, and read it back to compare."""
    target = Driver.current()
    if not target.sqlite:
        _allow_long_scans(target)
    meter = _Meter(progress, 2 * sum(map(source.estimate, tables())))
    for table in tables():
        with source.rows(table) as rows:
            target.load(table, meter.passing(rows, f"Copying {table.name}"))
        written = meter.checksum
        with target.rows(table) as rows:
            deque(meter.passing(rows, f"Comparing {table.name}"), maxlen=0)
        if meter.checksum != written:
            raise UserError(f"The copy of {table.name} differs from it, so nothing was kept.")
        if table.autoincrement_column is not None and (last_id := source.last_id(table)):
            target.continue_after(table, last_id)


def copy_pages(source: Driver, target: Path, progress: Progress) -> None:
    """From SQLite to a new SQLite file, which is many times quicker than row by row."""
    with closing(pysqlite3.connect(target)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = 64;")

        def after_step(_status: int, left: int, total: int) -> None:
            progress("Copying", 1 - left / total)

        source.connection.backup(copy, pages=_PAGES_AT_ONCE, progress=after_step)


def _allow_long_scans(driver: Driver) -> None:
    driver.connection.execute(
        """SET LOCAL enable_seqscan = on; SET LOCAL statement_timeout = 0;
        SET LOCAL idle_in_transaction_session_timeout = 0"""
    )


@dataclass
class _Meter:
    progress: Progress
    total: int
    done: int = 0
    checksum: int = 0
    """Of the rows that passed last, in any order. PostgreSQL's True hashes as SQLite's 1."""

    def passing(self, rows: Iterable[Row], stage: str) -> Iterator[Row]:
        self.checksum = 0
        for row in rows:
            self.checksum += hash(row)
            self.done += 1
            if self.done % _ROWS_PER_REPORT == 0:
                self.progress(stage, self.done / max(self.total, self.done))
            yield row
