"""Events and records as handlers see them."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec

from hookkeeper import clock
from hookkeeper.errors import PermanentError
from hookkeeper.providers import Snapshot
from hookkeeper.settings import Settings
from hookkeeper.store.events import Stored
from hookkeeper.store.records import RecordState

_decode_headers = msgspec.json.Decoder(dict[str, str]).decode


class Event:
    def __init__(self, stored: Stored, settings: Settings) -> None:
        if stored.body is None:
            raise PermanentError("The payload has been erased.")
        if stored.source not in settings.sources:
            raise PermanentError("Its source is not in the worker's configuration.")
        self.stored, self._settings = stored, settings
        self._sender = settings.sources[stored.source].sender
        self.id = stored.id
        """Ours. A restore can reuse it, so make no key from it."""
        self.event_id = stored.event_id
        """The provider's."""
        self.source = stored.source
        self.type = stored.type
        self.body = stored.body
        self.backfilled = bool(stored.backfilled)

    @cached_property
    def headers(self) -> dict[str, str]:
        """Names are in lower case. Signatures and tokens are removed."""
        return _decode_headers(self.stored.headers or "{}")

    @cached_property
    def payload(self) -> Any:
        return self._sender.parse(self.body, self.headers)

    @cached_property
    def snapshot(self) -> Snapshot | None:
        return self._sender.snapshot(self.payload, self.headers)

    @property
    def object(self) -> Any:
        """The object as this event carries it. None if it has none, or only names one."""
        return self.snapshot and self.snapshot.data

    @property
    def api_version(self) -> str | None:
        return self._sender.identify(self.payload, self.headers, self.body).api_version

    @property
    def received_at(self) -> datetime:
        return clock.as_datetime(self.stored.received_at)

    @property
    def created_at(self) -> datetime:
        """The provider's time for the event or, if it gives none, the time of receipt."""
        created = self.stored.created_at
        return self.received_at if created is None else clock.as_datetime(created)

    def unchanged(self) -> "Event":
        """Return a copy without whatever a handler has done to the payload."""
        return Event(self.stored, self._settings)

    def __repr__(self) -> str:
        return f"<Event {self.source} {self.event_id}>"


@dataclass(frozen=True, repr=False)
class Record:
    """The newest known state of an object. `record["amount"]` reads from `data`."""

    type: str
    id: str
    status: str | None
    deleted: bool
    tied: bool
    """Whether another state of the same moment may be the newer one."""
    data: Any

    @classmethod
    def of(cls, state: RecordState) -> "Record":
        data = state.data and msgspec.json.decode(state.data)
        return cls(
            state.type, state.object_id, state.status, bool(state.deleted), bool(state.rivals), data
        )

    def __getitem__(self, field: str) -> Any:
        return self.data[field]
