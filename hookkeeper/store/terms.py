"""The search index: which events mention a term.

Terms are stored as hashes, so the index holds no personal data. It is split into segments of
consecutive events: writes then touch the same few pages however large it grows, and a search
takes one look-up per segment.
"""

from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2b
from typing import NamedTuple

from hookkeeper.store import event_lists, sql
from hookkeeper.store.database import db
from hookkeeper.store.event_lists import EventRow

SEGMENT_EVENTS = 16384
"""Stored rows depend on this, and on `hashed`: changing either takes a migration."""
REVERSES = "\0"
"""Put before the id of a payment that an event refunds or disputes."""
_REVERSALS = -1
"""The one segment for such terms, which are few and are asked for by the thousand."""


class TermRow(NamedTuple):
    segment: int
    term: int
    event_pk: int


_new_hash = blake2b(digest_size=8).copy


def hashed(term: str) -> int:
    digest = _new_hash()
    digest.update(" ".join(term.split()).casefold().lstrip("# ").encode("utf-8", "surrogatepass"))
    return int.from_bytes(digest.digest(), signed=True)


def rows_for(event_pk: int, terms: Iterable[str]) -> set[tuple[int, int, int]]:
    """Do the hashing, which needs no transaction."""
    own = event_pk // SEGMENT_EVENTS
    return {(_REVERSALS if t[:1] == REVERSES else own, hashed(t), event_pk) for t in terms}


def index(rows: sql.Rows, *, again: bool) -> None:
    """Only events that are taken up `again` need a check for each term, which is costly."""
    sql.insert("terms", rows, "ON CONFLICT DO NOTHING" if again else "", TermRow)


def mentions(terms: Collection[str], before: int, limit: int) -> list[int]:
    """Return the newest events with any of the terms."""
    hashes = {hashed(term) for term in terms}
    found: list[int] = []
    for segments in _windows(min(before, event_lists.last_id())):
        if hashes and len(found) < limit:
            tail = f"AND event_pk < {before:d} ORDER BY event_pk DESC LIMIT {limit - len(found):d}"
            found += _select("event_pk", segments, hashes, tail)
    return found


def known_among(terms: Collection[str], only_near: Collection[int] | None = None) -> set[str]:
    """Return those of the terms that some event has. Pass all such events, if they are known."""
    wanted = {hashed(term) for term in terms}
    near = {pk // SEGMENT_EVENTS for pk in only_near or ()}
    for segments in _windows(event_lists.last_id()) if only_near is None else [near]:
        if wanted and segments:
            wanted -= set(_select("term", segments, wanted))
    return {term for term in terms if hashed(term) not in wanted}


def reversals_of(object_ids: Iterable[str]) -> list[tuple[str, EventRow]]:
    """Return each event that refunds or disputes one of the payments, after that payment's id."""
    by_hash = {hashed(REVERSES + object_id): object_id for object_id in object_ids}
    wanted = f"segment = {_REVERSALS} AND term {sql.among_given()}"
    found = sql.over(sql.ids(by_hash), f"SELECT term, event_pk FROM terms WHERE {wanted}")
    rows = event_lists.rows(pk for _, pk in found)
    return [(by_hash[term], rows[pk]) for term, pk in found]


def _windows(newest_pk: int) -> Iterator[Collection[int]]:
    """Widening runs of segments: a common term is done in the first, and a rare one takes few."""
    top, width = newest_pk // SEGMENT_EVENTS, 1
    while top >= 0:
        yield range(top, max(top - width, -1), -1)
        top, width = top - width, min(width * 4, 32)


def _select(column: str, segments: Collection[int], hashes: set[int], tail: str = "") -> list[int]:
    query = f"""SELECT DISTINCT {column} FROM terms
        WHERE segment IN ({",".join(map(str, segments))})
        AND term IN ({",".join(map(str, hashes))}) {tail}"""
    return list(db.session.connection().exec_driver_sql(query).scalars())
