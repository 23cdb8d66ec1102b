"""Asks the provider for an object: for thin events, for ties, and for `ctx.fetch()`."""

from typing import TYPE_CHECKING

from hookkeeper import clock
from hookkeeper.errors import PermanentError
from hookkeeper.processing import records
from hookkeeper.processing.event import Event
from hookkeeper.processing.registry import Registry
from hookkeeper.providers import Snapshot, apis
from hookkeeper.store import erasures
from hookkeeper.store import records as stored_records
from hookkeeper.store.database import transaction
from hookkeeper.store.records import RecordState

if TYPE_CHECKING:
    from hookkeeper.providers.apis import Api


class Fetcher:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._apis: dict[str, Api] = {}

    def can_fetch(self, source: str, snapshot: Snapshot) -> bool:
        api = self._api(source)
        return api is not None and api.can_fetch(snapshot)

    def fetch(self, event: Event) -> RecordState:
        """Return the record, with the provider's current state merged in."""
        api = self._api(event.source)
        if api is None:
            raise PermanentError(f"Fetching needs an api_key in [sources.{event.source}].")
        if event.snapshot is None or not api.can_fetch(event.snapshot):
            raise PermanentError("This event names no object that the provider's API serves.")
        record = self._ask(api, event, event.snapshot)
        # An event that arrived during the request can tie with the answer.
        return self._ask(api, event, event.snapshot) if record.rivals else record

    def _ask(self, api: "Api", event: Event, wanted: Snapshot) -> RecordState:
        started = clock.now()
        found = api.fetch(wanted, event.api_version)
        state = records.state_of(event.source, found, fetched_at=started)
        with transaction():
            record = stored_records.read([state.key], lock=True).get(state.key)
            dated = event.created_at.timestamp()
            state = records.without_erased(state, record, erasures.load(), dated)
            return records.apply([state], self._registry.orders)[state.key]

    def current(self, event: Event) -> RecordState | None:
        """Return the event's record, asking the provider first if only it can say."""
        if (snapshot := event.snapshot) is None:
            return None
        key = records.key_of(event.source, snapshot)
        record = stored_records.read([key]).get(key)
        unsure = is_unsure(snapshot, record, event.received_at.timestamp())
        return self.fetch(event) if unsure and self.can_fetch(event.source, snapshot) else record

    def _api(self, name: str) -> "Api | None":
        source = self._registry.settings.sources[name]
        if source.api_key and name not in self._apis:
            self._apis[name] = apis.connect(
                source.provider, source.sender, source.api_key, source.api_base, source.api
            )
        return self._apis.get(name)


def is_unsure(snapshot: Snapshot, record: RecordState | None, received_at: float) -> bool:
    """Whether the record is tied, or has not been fetched since a thin event came."""
    if record is None or record.rivals:
        return True
    thin = snapshot.data is None and not snapshot.deleted
    return thin and (record.fetched_at or 0) < received_at
