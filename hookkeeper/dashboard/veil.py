"""Masks what a page shows about events and records, unless the viewer has revealed it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from hookkeeper.dashboard.access import can
from hookkeeper.masking import PROVIDERS_ID, Masker, mask_text
from hookkeeper.operations import payloads
from hookkeeper.providers.decoding import decode_json
from hookkeeper.settings import current_settings
from hookkeeper.store import event_lists
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.events import Stored
from hookkeeper.store.states import MANUAL

WITHHELD = "(Written by a person. Only operators can read it.)"

About = tuple[int, str]
"""Our id of an event, and a text about it."""


class Veil(Masker):
    def __init__(self, *, lifted: bool = False) -> None:
        super().__init__(current_settings().dashboard.mask)
        self.lifted = lifted

    def learn(self, payload: Any) -> None:
        if not self.lifted:
            super().learn(payload)

    def text(self, text: str) -> str:
        return text if self.lifted else super().text(text)

    def label(self, text: str) -> str:
        return text if self.lifted else super().label(text)

    def data(self, value: Any, path: Sequence[str] = ()) -> Any:
        return value if self.lifted else super().data(value, path)

    def reason(self, row: EventRow) -> str | None:
        reason = row.reason and self.label(row.reason)
        return typed(reason) if row.cause == MANUAL else reason


def typed(text: str | None) -> str | None:
    """A reason or a note can name anyone, so only roles that may see personal data read it."""
    return text if not text or can("operator") else WITHHELD


def masked_texts(texts: Iterable[About]) -> dict[About, str]:
    """Mask a list's reasons or references, each with the personal values of its own event.

    Those of the first events are done, as many as one request can read. The rest are left out.
    """
    wanted = list(texts)
    rows = event_lists.rows(pk for pk, _ in wanted)
    masked, doubtful = {}, defaultdict(list)
    for pk, text in wanted:
        row, veil = rows.get(pk), Veil()
        if row is None or text == row.object_id or PROVIDERS_ID.fullmatch(text):
            masked[pk, text] = mask_text(text)
        elif payloads.is_large(row):
            veil.blind = True
            masked[pk, text] = veil.text(text)
        else:
            doubtful[pk].append(text)
    for item in payloads.stored(
        [row.id for row in payloads.affordable(rows[pk] for pk in doubtful)]
    ):
        (veil := Veil()).learn(content_of(item))
        masked |= {(item.id, text): veil.text(text) for text in doubtful[item.id]}
    return masked


def masked_words(texts: Sequence[tuple[int | None, str]]) -> list[str | None]:
    """Mask what people typed, each text about an event or about none."""
    about = [(pk, text) for pk, text in texts if pk and can("operator")]
    masked = masked_texts(about)
    return [typed(masked.get((pk or 0, text)) or mask_text(text)) for pk, text in texts]


def with_masked_reasons(rows: Sequence[EventRow]) -> list[EventRow]:
    """Only a person's reason can quote a payload."""
    theirs = {row.id: row.reason for row in rows if row.reason and row.cause == MANUAL}
    masked = dict(zip(theirs, masked_words(list(theirs.items())), strict=True))
    return [
        row._replace(reason=row.reason and (masked.get(row.id) or mask_text(row.reason)))
        for row in rows
    ]


def content_of(item: Stored) -> Any:
    if event := payloads.readable(item):
        return event.payload
    with suppress(ValueError):  # Its source may have been taken out of the configuration.
        return decode_json(item.body or b"")
