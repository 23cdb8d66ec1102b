"""Reads events as lists show them, without their payloads."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from hookkeeper.store import sql
from hookkeeper.store.counters import Group
from hookkeeper.store.records import SAME_RECORD, RecordKey
from hookkeeper.store.states import HELD


class EventRow(NamedTuple):
    id: int
    source: str
    event_id: str
    type: str
    state: str
    cause: str
    reason: str | None
    received_at: float
    created_at: float | None
    changed_at: float
    backfilled: bool
    size: int
    secret: int | None
    account: str | None
    api_version: str | None
    object_type: str | None
    object_id: str | None
    amount: int | None
    currency: str | None
    discarded_from: str | None

    @property
    def is_trusted(self) -> bool:
        """One that is held, or was discarded while held, says nothing about any object."""
        return HELD not in (self.state, self.discarded_from)

    @property
    def group(self) -> Group:
        return Group(self.state, self.source, self.type, self.cause)


class _Text(NamedTuple):
    id: str


def rows(event_pks: Iterable[int]) -> dict[int, EventRow]:
    query = f"SELECT {', '.join(EventRow._fields)} FROM events WHERE id {sql.among_given()}"
    return {row[0]: EventRow(*row) for row in sql.over(sql.ids(event_pks), query)}


def sizes(event_pks: Iterable[int]) -> dict[int, int]:
    query = f"SELECT id, size FROM events WHERE id {sql.among_given()}"
    return dict(sql.over(sql.ids(event_pks), query))


def carriers_of(keys: Iterable[RecordKey]) -> dict[RecordKey, int | None]:
    """Return, for each record that exists, the event that carried its state."""
    found = sql.over(
        sorted(set(keys)),
        f"SELECT given.*, event_pk FROM given JOIN records ON {SAME_RECORD}",
    )
    return {RecordKey(*row[:3]): row[3] for row in found}


def named(event_ids: Collection[str]) -> dict[int, str]:
    """Return the events that have exactly these ids of a provider's."""
    query = f"SELECT id, event_id FROM events WHERE event_id {sql.among_given()}"
    return dict(sql.over([_Text(event_id) for event_id in event_ids], query))


def last_id() -> int:
    [(newest,)] = sql.run("SELECT coalesce(max(id), 0) FROM events")
    return int(newest)
