"""The search index: which events mention a term.

Terms are stored as hashes, so the index holds no personal data. It is split into segments of
consecutive events: writes then touch the same few pages however large it grows, and a search
takes one look-up per segment.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hookkeeper.store import sql
from hookkeeper.text import short_hash

SEGMENT_EVENTS = 8192


class TermRow(NamedTuple):
    segment: int
    term: int
    event_pk: int


def hashed(term: str) -> int:
    return short_hash(term.strip().casefold())


def rows_for(terms: Mapping[int, Iterable[str]]) -> list[TermRow]:
    """Do the hashing, which needs no transaction."""
    return sorted(
        {
            TermRow(event_pk // SEGMENT_EVENTS, hashed(term), event_pk)
            for event_pk, found in terms.items()
            for term in found
        }
    )


def index(rows: list[TermRow]) -> None:
    sql.insert("terms", rows, "ON CONFLICT DO NOTHING")
