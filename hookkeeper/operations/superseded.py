"""Finds events that newer ones have overtaken, such as a payment that has since been refunded."""

from collections.abc import Sequence
from functools import cache

from hookkeeper.operations import payloads
from hookkeeper.processing.ordering import Order
from hookkeeper.processing.records import state_of
from hookkeeper.processing.terms import is_reversal
from hookkeeper.settings import current_settings
from hookkeeper.store import browsing, event_lists, records, terms
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.records import RecordKey

_GLANCE_BYTES = 100_000


def order_of(source: str) -> Order:
    """A lifecycle that handlers declare is unknown here: ties that only it settles stay ties."""
    return Order(current_settings().sources[source].sender)


def among(rows: Sequence[EventRow]) -> set[int]:
    """This reads payloads, so it can take long."""
    keys = _keys(rows)
    found = _reversed(rows)
    carriers = event_lists.carriers_of(keys.values())
    overtaken = [pk for pk, key in keys.items() if carriers.get(key, pk) != pk and pk not in found]
    order = cache(order_of)
    for batch in payloads.batches(sorted(overtaken, key=keys.__getitem__)):
        newest = records.read(keys[item.id] for item in batch)
        for event in filter(None, map(payloads.readable, batch)):
            if event.snapshot and (record := newest.get(keys[event.id])):
                state = state_of(event.source, event.snapshot)
                if order(event.source).is_stale(state, record):
                    found.add(event.id)
    return found


def at_a_glance(row: EventRow) -> bool:
    """Like `among`, but a heavy event is judged by its time alone, which can miss a tie."""
    if row.size <= _GLANCE_BYTES:
        return bool(among([row]))
    record = browsing.record(source=row.source, type=row.object_type, object_id=row.object_id)
    newest = record and (record.event_at if record.fetched_at else record.at)
    return (newest or 0) > (row.created_at or row.received_at) or bool(_reversed([row]))


def _keys(rows: Sequence[EventRow]) -> dict[int, RecordKey]:
    return {
        row.id: RecordKey(row.source, row.object_type, row.object_id)
        for row in rows
        if row.object_type and row.object_id
    }


def _reversed(rows: Sequence[EventRow]) -> set[int]:
    """An event that itself tells of the refund, as `charge.refunded` does, is not undone by it."""
    keys = _keys([row for row in rows if not is_reversal(row.type)])
    reversals = terms.reversals_of(key.object_id for key in keys.values())
    undone = {_payment(by.source, id) for id, by in reversals if by.is_trusted}
    return {pk for pk, key in keys.items() if _payment(key.source, key.object_id) in undone}


def _payment(source: str, id: str) -> tuple[str, str]:
    """A refund may come through another source, but two shops can each have an order 1001."""
    return source if id.isdecimal() else "", id
