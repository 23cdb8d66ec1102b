"""Masks what a page shows about one event or record, unless the viewer has revealed it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Self

from hookkeeper import masking
from hookkeeper.operations import payloads
from hookkeeper.processing.event import Record
from hookkeeper.providers.decoding import decode_json
from hookkeeper.settings import current_settings
from hookkeeper.store import event_lists, records
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.events import Stored
from hookkeeper.store.records import RecordKey

About = tuple[int | None, str | None]
"""Our id of an event, and a text about it."""


class Veil:
    def __init__(self, *payloads: Any, lifted: bool = False) -> None:
        self.lifted = lifted
        self._extra = current_settings().dashboard.mask
        self._known = set() if lifted else masking.personal_values(list(payloads), self._extra)
        self._mask = masking.text_masker(self._known)

    @classmethod
    def over(cls, row: EventRow, *, lifted: bool = False) -> Self:
        """A handler can quote the event's record as well as its payload."""
        key = RecordKey(row.source, row.object_type or "", row.object_id or "")
        states = (Record.of(record).data for record in records.read([key]).values())
        return cls(*map(_content, payloads.stored([row.id])), *states, lifted=lifted)

    def text(self, text: str | None) -> str:
        """Also hides the payloads' names and addresses, which an error may quote."""
        return (text or "") if self.lifted else self._mask(text or "")

    def data(self, value: Any) -> Any:
        return value if self.lifted else masking.mask_payload(value, self._extra, self._known)


def masked_texts(texts: Iterable[About]) -> dict[About, str]:
    """Mask a list's reasons or references, each with the personal values of its own event."""
    masked = {(pk, text): masking.mask_text(text or "") for pk, text in texts}
    rows = event_lists.rows({pk for pk, text in masked if pk and text})
    doubtful = defaultdict(list)
    for pk, text in masked:
        # Most references are the object's id, and reading their payloads would slow an export.
        if pk and text and pk in rows and text != rows[pk].object_id:
            doubtful[pk].append(text)
    for item in payloads.stored(list(doubtful)):
        veil = Veil(_content(item))
        masked.update({(item.id, text): veil.text(text) for text in doubtful[item.id]})
    return masked


def with_masked_reasons(rows: Sequence[EventRow]) -> list[EventRow]:
    masked = masked_texts((row.id, row.reason) for row in rows)
    return [row._replace(reason=masked[row.id, row.reason] or None) for row in rows]


def _content(item: Stored) -> Any:
    if event := payloads.readable(item):
        return event.payload
    with suppress(ValueError):  # Its source may have been taken out of the configuration.
        return decode_json(item.body or b"")
