"""Which events someone means: a query string in; rows, counts and the next cursor out."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple, Self

from hookkeeper import times
from hookkeeper.errors import UserError
from hookkeeper.operations import payloads, search
from hookkeeper.operations.field_search import FieldSearch
from hookkeeper.operations.search import Lookup
from hookkeeper.store import browsing, causes, event_lists, event_order, groups
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.event_order import START, Position
from hookkeeper.store.groups import Choice
from hookkeeper.store.states import EVENT_STATES
from hookkeeper.text import clean

LOOK_AT = 1500
"""Where no index gives the answer, a page stops after this many events and says so."""
COUNT_UP_TO = 10_000
_CHUNK = 500
_BYTES_AS_ONE = 4096
"""This much of a payload takes about as long to search as looking at one more event."""


class Count(NamedTuple):
    number: int
    exact: bool = True
    """If not, there are at least that many."""


class Page(NamedTuple):
    rows: list[EventRow]
    next: str | None
    looked_back_to: float | None = None
    """Set if it stopped early. There may be older matches, and `next` goes on looking."""


@dataclass(frozen=True)
class EventFilter:
    q: str = ""
    source: str = ""
    states: Sequence[str] = ()
    type: str = ""
    """`*` stands for any text."""
    cause: str = ""
    since: float | None = None
    until: float | None = None
    by_failure: bool = False
    """Whether the period is that of a failure, not of receipt."""
    pks: Sequence[int] | None = None
    """Only these events."""
    record: str = ""
    """Our number of a record, to search for its id where that must not be shown."""

    @classmethod
    def parse(cls, query: Mapping[str, str | None], zone: tzinfo) -> Self:
        """Read q, source, state (several with commas), type, cause, record, from, to and by."""

        def typed(name: str) -> str:
            return clean((query.get(name) or "").strip(), 100_000)

        states = typed("state").lower().replace(",", " ").split()
        if unknown := set(states) - set(EVENT_STATES):
            raise UserError(
                f"There is no state {min(unknown)[:40]!r}. There are: {', '.join(EVENT_STATES)}."
            )
        period = times.parse_range(typed("from"), typed("to"), zone)
        texts = (typed("q"), typed("source"), states, typed("type"), typed("cause"))
        return cls(*texts, *period, typed("by") == "failure", record=typed("record"))

    @cached_property
    def search(self) -> Lookup | FieldSearch | None:
        if not self.record:
            return search.understand(self.q)
        is_number = self.record.isdecimal() and len(self.record) <= 18
        if not (is_number and (record := browsing.record(id=int(self.record)))):
            raise UserError("There is no such record. Search for its id instead.")
        return Lookup([record.object_id])

    def page(self, limit: int, cursor: str | None = None) -> Page:
        """Newest first. A search can give a short or empty page that still has a `next`."""
        rows: list[EventRow] = []
        last, effort = _position(cursor), 0
        for position, row, matches in self._examined(last, limit + 1):
            if matches and len(rows) == limit:
                return Page(rows, _cursor(last))
            if matches:
                rows.append(row)
            # A field search has read the payload, whether or not it matches.
            effort += (not matches) + isinstance(self.search, FieldSearch) * (
                row.size // _BYTES_AS_ONE
            )
            if effort >= LOOK_AT:
                return Page(rows, _cursor(position), row.received_at)
            last = position
        return Page(rows, None)

    def pages(self) -> Iterator[list[EventRow]]:
        """Yield everything that matches, in constant memory."""
        yield (page := self.page(_CHUNK)).rows
        while page.next:
            yield (page := self.page(_CHUNK, page.next)).rows

    def counts(self) -> dict[str, Count] | None:
        """Return the number in every state, chosen or not, or None if only a scan could tell."""
        every_state = replace(self, states=())
        if isinstance(self.search, FieldSearch):
            return None
        if self.search or self.by_failure or self.pks is not None:
            if len(trail := self._trail(START, LOOK_AT + 1)) > LOOK_AT:
                return None
            rows = event_lists.rows(position.id for position in trail).values()
            found = Counter(row.state for row in rows if every_state._admits(row))
            return {state: Count(found[state]) for state in EVENT_STATES}
        if self.since is None and self.until is None:
            found = groups.counts(every_state._choice, "state")
            return {state: Count(found[state]) for state in EVENT_STATES}
        found = event_order.counts(every_state._choice, self.since or 0, self._end, COUNT_UP_TO + 1)
        return {s: Count(min(found[s], COUNT_UP_TO), found[s] <= COUNT_UP_TO) for s in EVENT_STATES}

    def describe(self, zone: tzinfo) -> str:
        """In words that hold no personal data."""
        parts = [
            "chosen one by one" if self.pks is not None else "",
            f"that match “{self.search.masked()[:80]}”" if self.search else "",
            f"in the state {' or '.join(self.states)}" if self.states else "",
            self.source and f"from the source {self.source}",
            self.type and f"of the type {self.type}",
            self.cause and f"that failed with “{_message_of(self.cause)}”",
        ]
        if self.since is not None or self.until is not None:
            period = times.describe_range(self.since, self.until, zone)
            parts.append(f"{'that failed' if self.by_failure else 'received'} {period}")
        return f"Events {', '.join(filter(None, parts))}" if any(parts) else "All events"

    @cached_property
    def _choice(self) -> Choice:
        types = [self.type]
        if "*" in self.type:
            types += (t for t in groups.counts(Choice(), "type") if fnmatchcase(t, self.type))
        return Choice(
            self.states or None,
            [self.source] if self.source else None,
            types if self.type else None,
            [self.cause] if self.cause else None,
        )

    @property
    def _end(self) -> Position:
        return START if self.until is None else Position(self.until, 0)

    def _examined(self, before: Position, size: int) -> Iterator[tuple[Position, EventRow, bool]]:
        """Yield each candidate, and whether it matches."""
        while trail := self._trail(before, size):
            positions = {position.id: position for position in trail}
            rows = event_lists.rows(positions)
            if isinstance(self.search, FieldSearch):
                for item in payloads.stored([pk for pk in positions if pk in rows]):
                    matches = self._admits(rows[item.id]) and self.search.matches(item)
                    yield positions[item.id], rows[item.id], matches
            else:
                present = (rows[pk] for pk in positions if pk in rows)
                yield from ((positions[row.id], row, self._admits(row)) for row in present)
            if len(trail) < size:
                return
            before, size = trail[-1], _CHUNK

    def _trail(self, before: Position, limit: int) -> list[Position]:
        """Return the next candidates, from the narrowest index that applies."""
        if self.pks is not None:
            chosen = sorted({pk for pk in self.pks if pk < before.id}, reverse=True)
            if isinstance(self.search, Lookup):
                chosen = [pk for pk in chosen if self.search.newest(pk + 1, 1) == [pk]]
            return [Position(0, pk) for pk in chosen[:limit]]
        if isinstance(self.search, Lookup):
            return [Position(0, pk) for pk in self.search.newest(before.id, limit)]
        since, before = self.since or 0, min(before, self._end)
        if self.by_failure:
            return event_order.failed(since, self._end.at, before, limit)
        return event_order.newest(self._choice, since, before, limit)

    def _admits(self, row: EventRow) -> bool:
        since = self.since or 0
        if not self.by_failure:
            in_period = since <= row.received_at < self._end.at
        elif isinstance(self.search, Lookup) or self.pks is not None:
            in_period = event_order.failed_between(row.id, since, self._end.at)
        else:
            in_period = True
        return in_period and self._choice.covers(row.group)


def _message_of(cause_id: str) -> str:
    cause = causes.named([cause_id]).get(cause_id)
    return (cause.message or cause.error_class) if cause else cause_id


def _cursor(position: Position) -> str:
    return f"{position.at!r}_{position.id}"


def _position(cursor: str | None) -> Position:
    if not cursor:
        return START
    at, _, id = cursor.partition("_")
    try:
        position = Position(float(at), int(id))
        if math.isfinite(position.at) and 0 <= position.id <= START.id:
            return position
    except ValueError:
        pass
    raise UserError("That cursor is not one that this list gave. Start from the first page.")
