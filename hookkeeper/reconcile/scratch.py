"""A run's working set, in a temporary file of its own, so that memory stays flat at any size."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from hookkeeper.reconcile.application import Row

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -24000;
    CREATE TABLE seen (type TEXT, id TEXT, brief BLOB, PRIMARY KEY (type, id)) WITHOUT ROWID;
    CREATE TABLE rows (
        id TEXT PRIMARY KEY, created_at REAL, body BLOB, copies INTEGER DEFAULT 1
    ) WITHOUT ROWID;
"""
_ROW = "rows.id, created_at, body, copies"


class Brief(NamedTuple):
    """As much of a provider's object as its comparison with a table needs."""

    values: dict[str, Any]
    amount: int | None
    currency: str | None
    account: str | None
    status: str | None


class Held(NamedTuple):
    """An application's row, and how many of its rows have that id."""

    row: Row
    copies: int


Sighting = tuple[str, Brief | None]


class Scratch:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def unseen(self, type: str, ids: Sequence[str]) -> set[str]:
        query = """SELECT value FROM json_each(?)
            WHERE NOT EXISTS (SELECT 1 FROM seen WHERE type = ? AND seen.id = value)"""
        return {id for (id,) in self._db.execute(query, (msgspec.json.encode(ids).decode(), type))}

    def see(self, type: str, sightings: Sequence[Sighting]) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO seen VALUES (?, ?, ?)",
            [(type, id, brief and msgspec.json.encode(brief)) for id, brief in sightings],
        )

    def clear_rows(self) -> None:
        self._db.execute("DELETE FROM rows")

    def add_rows(self, rows: Sequence[Row]) -> None:
        self._db.executemany(
            "INSERT INTO rows (id, created_at, body) VALUES (?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET copies = copies + 1",
            [(row.id, row.created_at, msgspec.json.encode(row.values)) for row in rows],
        )

    def row(self, id: str) -> Held | None:
        found = self._db.execute(f"SELECT {_ROW} FROM rows WHERE id = ?", (id,)).fetchone()
        return _held(*found) if found else None

    def pairs(self, type: str) -> Iterator[tuple[str, Brief, Held | None]]:
        """Yield each object that was listed in the window, with its row."""
        query = f"""SELECT seen.id, brief, {_ROW} FROM seen LEFT JOIN rows USING (id)
            WHERE type = ? AND brief IS NOT NULL"""
        for id, brief, *row in self._db.execute(query, (type,)):
            yield id, Brief(*msgspec.json.decode(brief)), _held(*row) if row[0] else None

    def unpaired(self, type: str, since: float, until: float) -> Iterator[Held]:
        """Yield the other rows of the window, and those whose time is unknown."""
        query = f"""SELECT {_ROW} FROM rows
            WHERE (created_at IS NULL OR (created_at >= ? AND created_at < ?)) AND NOT EXISTS (
                SELECT 1 FROM seen WHERE type = ? AND seen.id = rows.id AND brief IS NOT NULL
            )"""
        return (_held(*row) for row in self._db.execute(query, (since, until, type)))


def _held(id: str, created_at: float | None, body: bytes, copies: int) -> Held:
    return Held(Row(id, created_at, msgspec.json.decode(body)), copies)
