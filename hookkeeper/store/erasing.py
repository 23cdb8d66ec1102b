"""Finds one person's rows by reading everything, since no index covers every field."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Table, delete, tuple_, update

from hookkeeper.store import copying, runs, schema, sql
from hookkeeper.store.copying import Driver, Progress
from hookkeeper.store.database import db
from hookkeeper.store.personal import KEPT_KEYS, Place
from hookkeeper.store.states import FINISHED

Key = tuple[Any, ...]
Mentions = Callable[[Any], bool]
_ROWS_PER_REPORT = 2000


@dataclass
class Found:
    rows: dict[str, list[Key]] = field(default_factory=lambda: defaultdict(list))
    """Primary keys, by table."""
    theirs: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    """The values that `Place.belongs_by` looks for, by column."""


def scan(source: Driver, name: str, progress: Progress) -> Iterator[dict[str, Any]]:
    table = _table(name)
    total, columns = source.estimate(table), table.columns.keys()
    with source.rows(table) as rows:
        for position, row in enumerate(rows):
            if position % _ROWS_PER_REPORT == 0:
                progress(f"Searching {name}", position / max(total, position + 1))
            yield dict(zip(columns, row, strict=True))


def search(places: Sequence[Place], mentions: Mentions, found: Found, progress: Progress) -> None:
    with copying.snapshot() as source:
        for place in places:
            key = _table(place.table).primary_key.columns.keys()
            found.rows[place.table] = []
            for row in scan(source, place.table, progress):
                linked = any(row[column] in found.theirs[column] for column in place.belongs_by)
                if not (linked or any(mentions(row[column]) for column in place.searched)):
                    continue
                _follow(place.table, row, found)
                if _holds_something(row, place):
                    found.rows[place.table].append(tuple(row[column] for column in key))


def kept_keys(mentions: Mentions, progress: Progress) -> int:
    with copying.snapshot() as source:
        return sum(
            mentions(row[column])
            for table, column in KEPT_KEYS.items()
            for row in scan(source, table, progress)
        )


def count_unfinished(event_pks: set[int]) -> int:
    query = f"SELECT 1 FROM events WHERE id {sql.among_given()} AND state || '' NOT IN {FINISHED}"
    return len(sql.over(sql.ids(event_pks), query))


def blank(place: Place, keys: Sequence[Key]) -> None:
    table = _table(place.table)
    change = delete(table) if place.becomes is None else update(table).values(place.becomes)
    db.session.execute(change.where(tuple_(*table.primary_key).in_(keys)))
    if place.table == "run_slips":
        runs.note_erasure()


def _follow(table: str, row: dict[str, Any], found: Found) -> None:
    if table == "payloads":
        found.theirs["event_pk"].add(row["event_pk"])
    elif table == "records":
        found.theirs["object_id"].add(row["object_id"])
    elif table == "diffs":
        found.theirs["diff_id"].add(row["id"])


def _holds_something(row: dict[str, Any], place: Place) -> bool:
    if place.becomes is None:
        return True
    return any(row[column] not in (None, "", value) for column, value in place.becomes.items())


def _table(name: str) -> Table:
    return schema.metadata().tables[name]
