"""Reads stored payloads for people, to whom an erased or unreadable one is no error."""

from collections.abc import Iterator, Sequence
from typing import Any

from hookkeeper.errors import PermanentError
from hookkeeper.processing.event import Event
from hookkeeper.settings import current_settings
from hookkeeper.store import events
from hookkeeper.store.events import Stored

_BATCH = 128


def stored(event_pks: Sequence[int]) -> Iterator[Stored]:
    """Yield those that exist, in order, with only a few megabytes in memory at a time."""
    done = 0
    while batch := event_pks[done : done + _BATCH]:
        batch = batch[: events.fitting_in_memory(batch)]
        loaded = events.load(batch)
        yield from (loaded[pk] for pk in batch if pk in loaded)
        done += len(batch)


def readable(item: Stored) -> Event | None:
    try:
        event = Event(item, current_settings())
        event.payload  # noqa: B018 - parsing is the test
    except (PermanentError, ValueError):
        return None
    return event


def read(event_pks: Sequence[int]) -> Iterator[Event]:
    return filter(None, map(readable, stored(event_pks)))


def values_at(value: Any, path: Sequence[str]) -> Iterator[Any]:
    """Yield what is at a path. A list is entered by a position or, without one, item by item."""
    if isinstance(value, list):
        if path and path[0].isdecimal() and len(path[0]) < 9:
            value, path = value[int(path[0]) : int(path[0]) + 1], path[1:]
        for item in value:
            yield from values_at(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict) and path[0] in value:
        yield from values_at(value[path[0]], path[1:])
