"""Reads and writes records. `processing.ordering` decides which state is the newer."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hookkeeper.store import sql
from hookkeeper.store.database import row_lock


class RecordKey(NamedTuple):
    source: str
    type: str
    object_id: str


class RecordState(NamedTuple):
    """A row of `records`, or a candidate for one."""

    source: str
    type: str
    object_id: str
    status: str | None
    at: float | None
    version: int | None
    created: bool
    deleted: bool
    rivals: str | None
    event_pk: int | None
    fetched_at: float | None
    updated_at: float
    account: str | None
    url: str | None
    data: bytes | None
    event_at: float | None = None
    event_digest: int | None = None

    @property
    def key(self) -> RecordKey:
        return RecordKey(*self[:3])


_COLUMNS = ", ".join(f"records.{name}" for name in RecordState._fields)
# Said so that only the unique index fits. With `=`, a plan made while the table is small can take
# the index for lists, and then reads all the records of a type for each one that it looks for.
SAME_RECORD = """records.object_id = given.object_id
    AND (records.source, records.type) IS NOT DISTINCT FROM (given.source, given.type)"""
# Order by type and id with this. With `=`, PostgreSQL may walk the whole table by id instead.
OF_ONE_KIND = "type IN (:type, :type) AND source = :source"


def read_ahead(states: Iterable[RecordState]) -> None:
    sql.read_ahead("records", RecordKey, (state[:3] for state in states))


def read(keys: Iterable[RecordKey], *, lock: bool = False) -> dict[RecordKey, RecordState]:
    rows = sql.over(
        sorted(set(keys)),
        f"""SELECT {_COLUMNS} FROM given JOIN records ON {SAME_RECORD}
        {row_lock("ORDER BY 1, 2, 3 FOR UPDATE OF records") if lock else ""}""",
    )
    return {state.key: state for state in map(RecordState._make, rows)}


def create(states: Sequence[RecordState]) -> set[tuple[str, str, str]]:
    """Return the keys of those that someone else has created first."""
    rows = sql.insert(
        "records",
        sorted(states, key=lambda state: state[:3]),
        "ON CONFLICT (object_id, source, type) DO NOTHING RETURNING source, type, object_id",
    )
    return {state[:3] for state in states}.difference(rows)


def replace(states: Sequence[RecordState]) -> None:
    """The records must have been read with `lock`."""
    columns = ", ".join(f"{name} = given.{name}" for name in RecordState._fields[3:])
    sql.over(states, f"UPDATE records SET {columns} FROM given WHERE {SAME_RECORD}")
