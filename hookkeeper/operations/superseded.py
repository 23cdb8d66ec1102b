"""Finds events that newer ones have overtaken, such as a payment that has since been refunded."""

from collections.abc import Sequence

from hookkeeper.operations import payloads
from hookkeeper.processing.ordering import Order
from hookkeeper.processing.records import state_of
from hookkeeper.settings import current_settings
from hookkeeper.store import records, terms
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.records import RecordKey


def order_of(source: str) -> Order:
    """A lifecycle that handlers declare is unknown here: ties that only it settles stay ties."""
    sender = current_settings().sources[source].sender
    return Order(sender.lifecycles, sender.volatile_fields)


def among(rows: Sequence[EventRow]) -> set[int]:
    keys = {
        row.id: RecordKey(row.source, row.object_type, row.object_id)
        for row in rows
        if row.object_type and row.object_id
    }
    undone = terms.reversed_among(key.object_id for key in keys.values())
    found = {pk for pk, key in keys.items() if key.object_id in undone}
    newest = records.read(keys.values())
    overtaken = [pk for pk, key in keys.items() if key in newest and newest[key].event_pk != pk]
    orders = {name: order_of(name) for name in current_settings().sources}
    for event in payloads.read(overtaken):
        record = newest[keys[event.id]]
        if event.snapshot and orders[event.source].is_stale(
            state_of(event.source, event.snapshot), record
        ):
            found.add(event.id)
    return found
