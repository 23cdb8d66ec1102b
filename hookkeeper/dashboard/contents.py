"""What an event or a record holds, made fit to show: cut to size, and masked unless revealed.

Of a large one only the start is read. The rest may hold anyone's name, so its veil is blind.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from hookkeeper.dashboard import tree
from hookkeeper.dashboard.veil import Veil, content_of
from hookkeeper.operations import payloads
from hookkeeper.operations.payloads import LARGE_BYTES
from hookkeeper.store import browsing, excerpts
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.events import Stored
from hookkeeper.store.tables.records import Record
from hookkeeper.text import clean

_START_BYTES = 200_000


@dataclass(frozen=True)
class Contents:
    veil: Veil
    """For the texts that may quote them."""
    data: Any
    is_cut: bool


@dataclass(frozen=True)
class EventContents(Contents):
    headers: dict[str, str]
    erased: bool
    readable: bool
    raw: str | None
    """The start of the body, once revealed."""
    record: Record | None


def of_event(row: EventRow, *, lifted: bool = False) -> EventContents:
    veil = Veil(lifted=lifted)
    veil.blind = large = payloads.is_large(row)
    stored = excerpts.of_event(row.id, _START_BYTES if large else LARGE_BYTES)
    body = stored and stored.body
    payload, readable = _payload(stored, veil) if stored and body else (None, False)
    data, is_cut = tree.shortened(payload)
    data = veil.data(data)
    headers = veil.data(msgspec.json.decode((stored and stored.headers) or "{}"))

    # A handler can quote the event's record as well as its payload.
    record = browsing.record(source=row.source, type=row.object_type, object_id=row.object_id)
    if record and record.event_pk != row.id and not (lifted or large):
        veil.learn(_state(record, veil))
    start = (body or b"")[: tree.MAX_TEXT].decode(errors="replace")
    raw = clean(start, tree.MAX_TEXT) if lifted else None
    return EventContents(veil, data, is_cut or large, headers, body is None, readable, raw, record)


def of_record(record: Record, *, lifted: bool = False, whole: bool = False) -> Contents:
    """Even `whole` cuts a large one."""
    veil = Veil(lifted=lifted)
    state = _state(record, veil)
    if whole and not veil.blind:
        return Contents(veil, veil.data(state), is_cut=False)
    veil.learn(state)
    data, is_cut = tree.shortened(state)
    return Contents(veil, veil.data(data), is_cut or veil.blind)


def veil_of(record: Record, *, lifted: bool = False) -> Veil:
    veil = Veil(lifted=lifted)
    veil.learn(_state(record, veil))
    return veil


def _payload(stored: Stored, veil: Veil) -> tuple[Any, bool]:
    """Return it, and whether it can be read."""
    body = stored.body or b""
    if veil.blind:
        with suppress(ValueError):
            return tree.start_of(body), True
        return None, False
    if (event := payloads.readable(stored)) is None:
        veil.learn(content_of(stored))
        return None, False
    veil.learn(event.payload)
    with suppress(ValueError):  # A form, say, which its provider has decoded.
        return tree.exact(body), True
    return event.payload, True


def _state(record: Record, veil: Veil) -> Any:
    data = excerpts.of_record(record.id, LARGE_BYTES + 1) or b"null"
    if len(data) > LARGE_BYTES:
        veil.blind = True
        return tree.start_of(data[:_START_BYTES])
    return tree.exact(data)
