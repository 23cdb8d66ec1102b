"""Decides which of two states of an object is the newer, whatever order they came in."""

from collections.abc import Mapping
from typing import Any

import msgspec

from hookkeeper.providers import Provider, Transitions
from hookkeeper.providers.sameness import changed
from hookkeeper.store.records import RecordState
from hookkeeper.text import short_hash


class Order:
    """The order of one source's objects."""

    def __init__(self, sender: Provider, declared: Mapping[str, Transitions] | None = None) -> None:
        """Lifecycles that handlers have `declared` replace the sender's."""
        self._volatile, self._fetched_fields = sender.volatile_fields, sender.fetched_fields
        lifecycles = {**sender.lifecycles, **(declared or {})}
        self._reachable = {
            (object_type, status): _reachable(status, transitions)
            for object_type, transitions in lifecycles.items()
            for status in transitions
        }

    def merge(self, record: RecordState | None, new: RecordState) -> RecordState:
        """Return what the record becomes: `record` itself if `new` changes nothing."""
        if record is None:
            return new
        merged = self._newer(record, new)
        if merged.fetched_at is None:
            return merged
        if new.fetched_at is not None and merged.data is new.data:
            merged = self._laid_over(record, merged)
        at, digest = self._last_event(record)
        if new.fetched_at is None and new.at is not None:
            if at is None or new.at > at:
                at, digest = self._last_event(new)
                merged = self._laid_over(new, merged)
            elif new.at == at and digest != self._digest(new):
                digest = None
        if (at, digest) == (merged.event_at, merged.event_digest):
            return merged
        return merged._replace(event_at=at, event_digest=digest)

    def _laid_over(self, whole: RecordState, fetched: RecordState) -> RecordState:
        """What the API leaves out, or only spells differently, stays as a webhook had it."""
        if not (self._fetched_fields and whole.data and fetched.data) or fetched.deleted:
            return fetched
        ours, theirs = _data(whole), self._as_fetched(fetched)
        if (whole.at or 0) < (fetched.at or 0):  # An outdated value must not pass for fetched.
            unknown = self._fetched_fields - theirs.keys()
            ours = {name: value for name, value in ours.items() if name not in unknown}
        news = {name: theirs[name] for name in changed(theirs, ours)}
        lacking = {name: value for name, value in theirs.items() if name not in ours}
        return fetched._replace(data=msgspec.json.encode(ours | news | lacking))

    def _as_fetched(self, state: RecordState) -> dict[str, Any]:
        return {name: v for name, v in _data(state).items() if name in self._fetched_fields}

    def _newer(self, record: RecordState, new: RecordState) -> RecordState:
        # A request made after the record's last change has seen all that the record knows.
        informed = new.fetched_at is not None and new.fetched_at >= record.updated_at
        if informed and record.rivals and record.at and new.at and new.at < record.at:
            new = new._replace(at=record.at)  # The provider's clock is ahead of ours.
        if moment := _compare_moments(new, record):
            return _replacing(record, new) if moment > 0 else record
        if self._is_behind(record, new.status):
            return record
        if informed:
            return _replacing(record, new)
        rivals = {s for s in _rivals(record) if not self._precedes(new.type, s, new.status)}
        if self._precedes(new.type, record.status, new.status):
            return _replacing(record, new)._replace(rivals=_stored(rivals))
        if not (new.deleted or self._is_same(record, new)):
            rivals.add(new.status)
        if rivals == _rivals(record):
            return record
        return record._replace(rivals=_stored(rivals), updated_at=new.updated_at)

    def is_stale(self, state: RecordState, record: RecordState) -> bool:
        """Whether the record is known to be newer than the state that an event carries."""
        if state.data is None:
            return False
        moment = _compare_moments(record, state)
        if moment == 0 and self._is_behind(record, state.status):
            return True
        if record.fetched_at is None or moment < 0:
            return moment > 0
        if state.at is not None and record.event_at is not None and state.at < record.event_at:
            return True
        if moment == 0 and record.rivals:
            return False
        # A later look outdates the newest event only if something has changed. An API reply can
        # nest things differently, so nested fields count only where they must settle a tie.
        contested = state.at == record.event_at and self._digest(state) != record.event_digest
        return not self._is_same(record, state, nested=contested)

    def _last_event(self, state: RecordState) -> tuple[float | None, int | None]:
        if state.fetched_at is not None:
            return state.event_at, state.event_digest
        return state.at, None if state.rivals else self._digest(state)

    def _digest(self, state: RecordState) -> int:
        stable = {name: value for name, value in _data(state).items() if name not in self._volatile}
        return short_hash(msgspec.json.encode(stable, order="sorted").decode())

    def _is_behind(self, record: RecordState, status: str | None) -> bool:
        known = {record.status, *_rivals(record)}
        return any(self._precedes(record.type, status, other) for other in known)

    def _precedes(self, object_type: str, first: str | None, second: str | None) -> bool:
        """Statuses that can each lead to the other say nothing about order."""
        if first is None or second is None:
            return False
        forward = second in self._reachable.get((object_type, first), ())
        return forward and first not in self._reachable.get((object_type, second), ())

    def _is_same(self, a: RecordState, b: RecordState, *, nested: bool = True) -> bool:
        if (a.status, a.deleted) != (b.status, b.deleted):
            return False
        if self._fetched_fields and (a.fetched_at or b.fetched_at):
            return not changed(self._as_fetched(a), _data(b))  # The API vouches for no others.
        first, second = _data(a), _data(b)
        fields = (first.keys() | second.keys()) - self._volatile
        if a.fetched_at or b.fetched_at:
            fields &= first.keys() & second.keys()  # An API reply may leave fields out.
        if not nested:
            fields = {name for name in fields if _is_plain(first[name]) and _is_plain(second[name])}
        return all(first.get(field) == second.get(field) for field in fields)


def _compare_moments(a: RecordState, b: RecordState) -> int:
    """By version, then time. Within one moment, creation comes first and deletion last."""
    for first, second in (
        (a.version, b.version),
        (a.at, b.at),
        (a.deleted, b.deleted),
        (not a.created, not b.created),
    ):
        if first is not None and second is not None and first != second:
            return 1 if first > second else -1
    return 0


def _replacing(record: RecordState, new: RecordState) -> RecordState:
    if new.deleted and (new.fetched_at or new.data is None):
        # The provider no longer serves the object, so the tombstone keeps what we last saw.
        return new._replace(data=record.data or new.data, status=new.status or record.status)
    return new


def _reachable(status: str, transitions: Transitions) -> set[str]:
    found: set[str] = set()
    frontier = {status}
    while frontier := {s for before in frontier for s in transitions.get(before, ())} - found:
        found |= frontier
    return found


def _rivals(record: RecordState) -> set[str | None]:
    return set(msgspec.json.decode(record.rivals)) if record.rivals else set()


def _stored(rivals: set[str | None]) -> str | None:
    return msgspec.json.encode(sorted(rivals, key=str)).decode() if rivals else None


def _data(state: RecordState) -> dict[str, Any]:
    return msgspec.json.decode(state.data or b"{}", type=dict[str, Any])


def _is_plain(value: object) -> bool:
    return not isinstance(value, dict | list)
