"""The one way into a record, for events, fetches and repairs alike."""

from collections.abc import Mapping, Sequence

import msgspec

from hookkeeper import clock
from hookkeeper.processing.ordering import Order
from hookkeeper.providers import Snapshot
from hookkeeper.store import records
from hookkeeper.store.erasures import Erased, decoded, identifiers_in
from hookkeeper.store.records import RecordKey, RecordState
from hookkeeper.text import as_key, clean


def key_of(source: str, snapshot: Snapshot) -> RecordKey:
    return RecordKey(source, as_key(snapshot.type), as_key(snapshot.id))


def state_of(
    source: str, snapshot: Snapshot, *, event_pk: int | None = None, fetched_at: float | None = None
) -> RecordState:
    """For state from the provider's API, `fetched_at` is when the request began."""
    return RecordState(
        *key_of(source, snapshot),
        snapshot.status and clean(snapshot.status),
        snapshot.at,
        snapshot.version,
        snapshot.created,
        snapshot.deleted,
        None,
        event_pk,
        fetched_at,
        clock.now(),
        snapshot.account and clean(snapshot.account),
        snapshot.url and clean(snapshot.url, 2000),
        None if snapshot.data is None else msgspec.json.encode(snapshot.data),
    )


def without_erased(
    fetched: RecordState, record: RecordState | None, erased: Erased, dated: float = 0
) -> RecordState:
    """A fetch does not bring an erased person back, but for business `dated` after the erasure.

    Nor does it blank a record in which a later delivery has rightly named them.
    """
    if not erased.mentioned_in(fetched.data, dated):
        return fetched
    new = _identifiers(fetched) - (_identifiers(record) if record else set())
    return fetched._replace(data=None) if erased.mentioned_in(" ".join(new), dated) else fetched


def _identifiers(state: RecordState) -> set[str]:
    return identifiers_in(decoded(state.data or b""))


def apply(
    states: Sequence[RecordState], orders: Mapping[str, Order]
) -> dict[RecordKey, RecordState]:
    """Merge states into their records, and return those records. The caller commits."""
    merged: dict[RecordKey, RecordState] = {}
    while states:
        keys = [state.key for state in states]
        stored = records.read(keys, lock=True)
        newest = dict(stored)
        for key, state in zip(keys, states, strict=True):
            newest[key] = orders[state.source].merge(newest.get(key), state)
        records.replace([new for key, new in newest.items() if stored.get(key, new) is not new])
        raced = records.create([new for key, new in newest.items() if key not in stored])
        merged |= newest
        states = [state for key, state in zip(keys, states, strict=True) if key in raced]
    return merged
