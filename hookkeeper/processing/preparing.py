"""What taking an event up can work out before it takes the write lock."""

from dataclasses import dataclass, field

from hookkeeper import logs
from hookkeeper.errors import PermanentError
from hookkeeper.processing import records
from hookkeeper.processing.event import Event
from hookkeeper.processing.fetching import Fetcher
from hookkeeper.processing.registry import Registry
from hookkeeper.processing.terms import terms_of
from hookkeeper.store.events import Stored
from hookkeeper.store.records import RecordState
from hookkeeper.store.states import (
    FETCH_PREFIX,
)
from hookkeeper.store.steps import NewStep
from hookkeeper.text import short_hash


@dataclass(slots=True)
class Prepared:
    stored: Stored
    terms: set[str]
    steps: list[NewStep] = field(default_factory=list)
    state: RecordState | None = None
    fetch: NewStep | None = None
    """The step to add if the record turns out to need the provider's word."""
    event: Event | None = None
    problem: str | None = None


def prepare(stored: Stored, registry: Registry, fetcher: Fetcher) -> Prepared:
    item = Prepared(stored, {stored.event_id})
    try:
        item.event = event = Event(stored, registry.settings)
        item.terms, snapshot = terms_of(event), event.snapshot
        if snapshot and (snapshot.data is not None or snapshot.deleted):
            item.state = records.state_of(stored.source, snapshot, event_pk=stored.id)
        if snapshot and fetcher.can_fetch(stored.source, snapshot):
            item.fetch = _step(stored, FETCH_PREFIX + stored.source)
    except Exception as error:
        item.problem = describe(error)
        return item
    source = registry.settings.sources[stored.source]
    if source.acts_on(stored.received_at if stored.created_at is None else stored.created_at):
        item.steps = [_step(stored, n) for n in registry.steps_for(stored.source, stored.type)]
    return item


def _step(stored: Stored, name: str) -> NewStep:
    # Handlers take turns on an object. A destination or a fetch waits only for its own kind.
    scope = name if ":" in name else ""
    subject = (stored.object_type or "", stored.object_id or stored.event_id)
    return NewStep(stored.id, name, short_hash(scope, *subject))  # A source can be renamed.


def describe(error: Exception) -> str:
    if isinstance(error, PermanentError):
        return str(error)
    return "It could not be taken up: {error} at {place}.".format(**logs.blame(error))
