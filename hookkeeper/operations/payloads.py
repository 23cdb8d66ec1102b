"""Reads stored payloads for people, to whom an erased or unreadable one is no error."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from hookkeeper.errors import PermanentError
from hookkeeper.processing.event import Event
from hookkeeper.settings import current_settings
from hookkeeper.store import event_lists, events
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.events import Stored

LARGE_BYTES = 2_000_000
"""About as much as a request can parse and mask, and still be quick."""
_BATCH = 128


def is_large(row: EventRow) -> bool:
    return row.size > LARGE_BYTES


def affordable(rows: Iterable[EventRow]) -> list[EventRow]:
    """Return the first of them, as many as one request can read."""
    chosen, total = [], 0
    for row in rows:
        if (total := total + row.size) > LARGE_BYTES:
            break
        chosen.append(row)
    return chosen


def stored(event_pks: Sequence[int]) -> Iterator[Stored]:
    return chain.from_iterable(batches(event_pks))


def batches(event_pks: Sequence[int]) -> Iterator[list[Stored]]:
    """Yield those that exist, in order, with only a few megabytes in memory at a time."""
    sizes = event_lists.sizes(event_pks)
    left = [pk for pk in event_pks if pk in sizes]
    while left:
        count = events.fitting_in_memory([sizes[pk] for pk in left[:_BATCH]])
        loaded = events.load(left[:count])
        yield [loaded[pk] for pk in left[:count] if pk in loaded]
        del left[:count]


def readable(item: Stored) -> Event | None:
    try:
        event = Event(item, current_settings())
        event.payload  # noqa: B018 - parsing is the test
    except (PermanentError, ValueError):
        return None
    return event


def read(event_pks: Sequence[int]) -> Iterator[Event]:
    return filter(None, map(readable, stored(event_pks)))
