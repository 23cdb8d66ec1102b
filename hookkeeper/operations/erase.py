"""Removes one person's data, found by email address or customer id."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from hookkeeper.errors import UserError
from hookkeeper.iterables import batched
from hookkeeper.operations import excision, payloads
from hookkeeper.processing.terms import terms_of
from hookkeeper.store import audit, copying, erasing, erasures, events, forgetting, pruning, wal
from hookkeeper.store.copying import Progress
from hookkeeper.store.database import transaction
from hookkeeper.store.erasing import Found
from hookkeeper.store.events import Stored
from hookkeeper.store.personal import PAYLOADS, PLACES
from hookkeeper.store.terms import SEGMENT_EVENTS, TermRow, rows_for

_BATCH = 50
_SHORTEST_ID = 5
_WAIT_SECONDS = 30
_DERIVED = [place for place in PLACES if place is not PAYLOADS]


class Person:
    def __init__(self, identifiers: Iterable[str]) -> None:
        self.identifiers = frozenset(identifiers)
        # No escape changes an ASCII letter or digit, so these rule most texts out quickly.
        self._clues = [re.findall(b"[a-z0-9]+", i.encode().lower()) for i in self.identifiers]

    def mentioned_in(self, content: str | bytes | None) -> bool:
        if not content:
            return False
        lower = (content.encode() if isinstance(content, str) else content).lower()
        if not any(all(clue in lower for clue in clues) for clues in self._clues):
            return False
        return not self.identifiers.isdisjoint(erasures.identifiers_in(erasures.decoded(content)))


@dataclass
class Preview:
    person: Person
    found: Found
    unfinished: int
    kept_keys: int
    batches: list[int]
    """Events that also hold other people's, and so lose only this person's items."""

    @property
    def counts(self) -> dict[str, int]:
        counts = {place.label: len(self.found.rows[place.table]) for place in PLACES}
        counts["Batches that keep other people's items"] = len(self.batches)
        return {label: count for label, count in counts.items() if count}


class Left(NamedTuple):
    running: int
    """Events that a handler is still running."""
    bytes_on_disk: bool


def preview(typed: Iterable[str], progress: Progress) -> Preview:
    person = Person(map(_identifier, typed))
    person, found = Person(person.identifiers | set(_other_names(person, progress))), Found()
    erasing.search([PAYLOADS], person.mentioned_in, found, progress)
    theirs = found.theirs["event_pk"]
    batches = [e.id for e in payloads.stored(sorted(theirs)) if _rest_of_batch(e, person)]
    theirs.difference_update(batches)
    found.rows[PAYLOADS.table] = [(pk,) for pk in theirs]
    erasing.search(_DERIVED, person.mentioned_in, found, progress)
    kept_keys = erasing.kept_keys(person.mentioned_in, progress)
    return Preview(person, found, erasing.count_unfinished(theirs), kept_keys, batches)


def erase(seen: Preview, actor: str, reason: str | None, progress: Progress) -> Left:
    person, found = seen.person, seen.found
    if person.mentioned_in(reason):
        raise UserError("The reason stays in the audit log, so it must not name the person.")
    with transaction():
        erasures.remember(person.identifiers)
        counts = ", ".join(f"{label}: {n:,}" for label, n in seen.counts.items()) or "Nothing found"
        audit.record(actor, "erase", "a person", f"{counts}. {reason or ''}".strip())
    for batch in payloads.stored(seen.batches):
        _cut_down(batch, person, actor)
    running = _forget_events(sorted(found.theirs["event_pk"]), progress)
    # Workers may have made records and results of those events since the preview.
    erasing.search(_DERIVED, person.mentioned_in, found, progress)
    for place in _DERIVED:
        for keys in batched(found.rows[place.table], _BATCH):
            with transaction():
                erasing.blank(place, keys)
    deadline = time.monotonic() + _WAIT_SECONDS
    while not (cleared := wal.clear()) and time.monotonic() < deadline:
        progress("Waiting for a long read to end", 1)
        time.sleep(1)
    return Left(len(running), not cleared)


def _rest_of_batch(event: Stored, person: Person) -> bytes | None:
    """An event about one object is no batch: its handler must see all of it, or none."""
    if event.object_id or not event.body or person.mentioned_in(event.headers):
        return None
    return excision.without(event.body, person.mentioned_in)


def _cut_down(batch: Stored, person: Person, actor: str) -> None:
    if rest := _rest_of_batch(batch, person):
        spent = _terms(batch) - _terms(batch._replace(body=rest))
        with transaction():
            locked = events.lock([batch.id])
            forgetting.replace_body(batch.id, rest)
            forgetting.drop_terms(sorted(spent))
            audit.record_for(actor, "erase", locked.values(), "One person's items were cut out.")


def _terms(stored: Stored) -> set[TermRow]:
    event = payloads.readable(stored)
    return set(map(TermRow._make, rows_for(stored.id, terms_of(event) if event else ())))


def _forget_events(event_pks: list[int], progress: Progress) -> list[int]:
    left, deadline = event_pks, time.monotonic() + _WAIT_SECONDS
    while True:
        running: list[int] = []
        for position, batch in enumerate(batched(left, _BATCH)):
            progress("Erasing events", position * _BATCH / len(left))
            with transaction():
                running += forgetting.forget_events(batch)
        if not (left := running) or time.monotonic() > deadline:
            break
        time.sleep(0.2)
    for segment in {pk // SEGMENT_EVENTS for pk in event_pks}:
        list(pruning.drop_terms(segment))
    return left


def _identifier(typed: str) -> str:
    text = typed.strip().strip("<>\"'\u200b\ufeff").removeprefix("mailto:")
    is_specific = "@" in text or (len(text) >= _SHORTEST_ID and re.search(r"[\d_]", text))
    if not (erasures.is_identifier(text) and is_specific):
        raise UserError(
            f"{typed!r} is neither an email address nor a customer id such as cus_4QFJOjw2. "
            "A name or a short number would match other people's data too."
        )
    return erasures.canonical(text)


def _other_names(person: Person, progress: Progress) -> Iterator[str]:
    """Yield the ids and addresses that a record says are the same customer's."""
    with copying.snapshot() as source:
        for record in erasing.scan(source, "records", progress):
            if not person.mentioned_in(record["data"]):
                continue
            names = set()
            for name in _customer_in(record["type"], msgspec.json.decode(record["data"])):
                with suppress(UserError):
                    names.add(_identifier(str(name)))
            if names & person.identifiers:
                yield from names


def _customer_in(type: str, data: Any) -> tuple[Any, ...]:
    """A receipt or billing address may be shared by several customers, so it links nobody."""
    if not isinstance(data, dict):
        return ()
    customer = data if type == "customer" else data.get("customer")
    if isinstance(customer, dict):
        return customer.get("id"), customer.get("email"), customer.get("email_address")
    return customer, data.get("customer_email")
