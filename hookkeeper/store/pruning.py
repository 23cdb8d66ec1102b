"""Finds what has outlived its retention without a lock, and removes it a little at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hookkeeper.iterables import batched
from hookkeeper.store import events, forgetting, sql
from hookkeeper.store.counters import HOUR, MINUTE
from hookkeeper.store.database import transaction
from hookkeeper.store.personal import NO_SIDES
from hookkeeper.store.records import RecordKey
from hookkeeper.store.states import DISCARDED, EVENT_STATES, FINISHED, MANUAL, UNUSABLE
from hookkeeper.store.terms import SEGMENT_EVENTS

DAY = 24 * HOUR
WINDOW = 1024
"""How many rows one read looks at."""
_BYTES_AT_ONCE = 128 * 1024
_ROWS_AT_ONCE = 32
_KEYS_AT_ONCE = 256
_HASHES_AT_ONCE = 2**64 // (SEGMENT_EVENTS // 64)
"""The share of a segment that holds as many terms as 64 events have."""
_OPEN = tuple(state for state in EVENT_STATES if state not in FINISHED)


class _TallyKey(NamedTuple):
    span: int
    metric: str
    start: int
    source: str
    shard: int


# The table, its key, what has expired, and after how many days.
_LEFTOVERS: tuple[tuple[str, Any, str, int], ...] = (
    ("tallies", _TallyKey, f"span = {HOUR} AND start < :cutoff", 400),
    ("tallies", _TallyKey, f"span = {MINUTE} AND metric <> 'received' AND start < :cutoff", 2),
    # The alert about a silent source looks two weeks back, to the minute.
    ("tallies", _TallyKey, f"span = {MINUTE} AND start < :cutoff", 16),
    ("tasks", sql.Id, "finished_at < :cutoff", 90),
    ("alerts", sql.Id, "cleared_at < :cutoff", 400),
)


class Aged(NamedTuple):
    id: int
    source: str
    received_at: float
    size: int


class Idle(NamedTuple):
    id: int
    updated_at: float
    key: RecordKey


class _Seen(NamedTuple):
    id: int
    updated_at: float


def last_id(table: str) -> int:
    return int(sql.run(f"SELECT max(id) FROM {table}")[0][0] or 0)


def finished_events(first: int, before: float, settled_before: float) -> list[Aged]:
    """Return those with a payload, in the window of ids that starts at `first`."""
    # The "+ 0" and "|| ''" keep planners on the range of ids.
    rows = sql.run(
        f"""SELECT id, source, received_at, size FROM events WHERE id >= :first AND id < :end
        AND received_at + 0 < :before AND changed_at < :settled AND state || '' IN {FINISHED}
        AND EXISTS (SELECT 1 FROM payloads WHERE event_pk = id) ORDER BY id""",
        first=first,
        end=first + WINDOW,
        before=before,
        settled=settled_before,
    )
    return [Aged(*row) for row in rows]


def segments_in_use() -> Iterator[int]:
    """Yield those that still have a payload or a term. In time they are a small part of all."""
    query = f"""SELECT min(segment) FROM (
        SELECT min(segment) AS segment FROM terms WHERE segment > :after UNION ALL
        SELECT min(event_pk) / {SEGMENT_EVENTS} FROM payloads WHERE event_pk >= :first
    ) found"""
    after, last = -1, last_id("events") // SEGMENT_EVENTS
    while after < last:
        [(after,)] = sql.run(query, after=after, first=(after + 1) * SEGMENT_EVENTS)
        if after is None:
            return
        yield after


def has_events(first: int, end: int, before: float) -> bool:
    query = "SELECT 1 FROM events WHERE id >= :first AND id < :end AND received_at + 0 < :before"
    return bool(sql.run(f"{query} LIMIT 1", first=first, end=end, before=before))


def drop_payloads(aged: Sequence[Aged]) -> Iterator[int]:
    """Yield how many each transaction dropped. An event that was replayed meanwhile stays."""
    for batch in _small_batches(aged):
        with transaction(pipelined=True):
            locked = events.lock(batch)
            finished = [pk for pk, event in locked.items() if event.state in FINISHED]
            forgetting.drop_payloads(finished)
        yield len(finished)


def drop_terms(segment: int) -> Iterator[None]:
    start, last = -(2**63), 2**63 - 1
    while start <= last and (lowest := forgetting.next_spent_term(segment, start)) is not None:
        start = lowest + _HASHES_AT_ONCE
        with transaction(pipelined=True):
            forgetting.drop_spent_terms(segment, lowest, min(start - 1, last))
        yield


def objects_still_needed(settled_before: float) -> set[RecordKey]:
    """Return the objects of events that may yet be handled, and so may read their record."""
    rows = sql.run(
        f"""SELECT DISTINCT source, object_type, object_id FROM events
        WHERE state IN {(*_OPEN, DISCARDED)} AND (state <> '{DISCARDED}' OR changed_at >= :at)""",
        at=settled_before,
    )
    return {RecordKey(*row) for row in rows}


def idle_records(first: int, before: float) -> list[Idle]:
    rows = sql.run(
        """SELECT id, updated_at, source, type, object_id FROM records
        WHERE id >= :first AND id < :end AND updated_at + 0 < :before AND data IS NOT NULL""",
        first=first,
        end=first + WINDOW,
        before=before,
    )
    return [Idle(id, updated_at, RecordKey(*key)) for id, updated_at, *key in rows]


def blank_records(idle: Sequence[Idle]) -> Iterator[int]:
    """Their status and time stay, so that older state still cannot replace newer."""
    for batch in batched(idle, _ROWS_AT_ONCE):
        sql.read_ahead("records", RecordKey, (record.key for record in batch))
        with transaction(pipelined=True):
            # Setting the id has SQLite insert the row anew. Shrunk in place, it would free no page.
            blanked = sql.over(
                [_Seen(*record[:2]) for record in batch],
                """UPDATE records SET id = given.id, data = NULL, url = NULL FROM given
                WHERE records.id = given.id AND records.updated_at + 0 = given.updated_at
                RETURNING 1""",
            )
        yield len(blanked)


def blank_diffs(source: str, before: float) -> Iterator[None]:
    query = "SELECT id FROM diffs WHERE source = :source AND closed_at < :before AND sides <> :none"
    found = sql.run(query, source=source, before=before, none=NO_SIDES)
    for batch in batched(sql.ids(id for (id,) in found), _ROWS_AT_ONCE):
        with transaction(pipelined=True):
            sql.over(batch, f"UPDATE diffs SET sides = '{NO_SIDES}' WHERE id {sql.among_given()}")
        yield


def drop_failure_groups(before: float) -> Iterator[None]:
    """A group quotes an error, so it goes once none of its events has a payload."""
    spent = f"""last_seen < :before AND id NOT IN {MANUAL, UNUSABLE} AND NOT EXISTS (
        SELECT 1 FROM event_counts JOIN events USING (state, source, type, cause)
        JOIN payloads ON event_pk = events.id WHERE cause = causes.id
    )"""
    for (id,) in sql.run(f"SELECT id FROM causes WHERE {spent}", before=before):
        with transaction(pipelined=True):
            sql.run("DELETE FROM causes WHERE id = :id AND last_seen < :at", id=id, at=before)
        yield


def drop_leftovers(now: float) -> Iterator[None]:
    for table, key_type, expired, days in _LEFTOVERS:
        key = ", ".join(key_type._fields)
        rows = sql.run(f"SELECT {key} FROM {table} WHERE {expired}", cutoff=int(now - days * DAY))
        for batch in batched([key_type(*row) for row in rows], _KEYS_AT_ONCE):
            with transaction(pipelined=True):
                sql.over(batch, f"DELETE FROM {table} WHERE ({key}) IN (SELECT * FROM given)")
            yield


def is_done(name: str, period: int) -> bool:
    query = "SELECT 1 FROM chore_runs WHERE name = :name AND period = :period"
    return bool(sql.run(query, name=name, period=period))


def _small_batches(aged: Sequence[Aged]) -> Iterator[list[int]]:
    batch, size = [], 0
    for event in aged:
        batch.append(event.id)
        if (size := size + event.size) >= _BYTES_AT_ONCE or len(batch) == _ROWS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
