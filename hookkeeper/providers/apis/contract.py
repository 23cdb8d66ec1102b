"""What Hookkeeper asks of a provider's API."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from typing import Any, ClassVar, Generic, Self, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from hookkeeper.providers.apis.client import Answer, Call, Client
from hookkeeper.providers.apis.errors import ApiError
from hookkeeper.providers.apis.options import ApiOptions
from hookkeeper.providers.contract import Headers, Provider, Snapshot

DAY = 86_400
Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    items: list[Item]
    cursor: str | None
    """Resumes after this page, in any process. None on the last page."""


@dataclass(frozen=True, slots=True)
class Feed:
    """One of the provider's lists of events."""

    name: str = "events"
    account: str | None = None


@dataclass(frozen=True, slots=True)
class Subscription:
    """What the provider says that it sends to an endpoint."""

    types: Sequence[str]
    """Patterns, in which `*` stands for any text."""
    excluded: Sequence[str] = ()
    api_version: str | None = None
    created_at: float | None = None
    enabled: bool = True


@dataclass(frozen=True, slots=True)
class ListedEvent:
    event_id: str
    """The id under which its webhook would have been stored."""
    type: str
    created_at: float
    item: dict[str, Any]
    alias: str | None = None
    """Another id under which it may have been stored."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """An event as its webhook would have carried it, but for the signature."""

    body: bytes
    headers: Headers = field(default_factory=lambda: {"content-type": "application/json"})


@dataclass(frozen=True, slots=True)
class Facts:
    """An object in the form in which it is compared, whichever shape it came in."""

    fields: dict[str, Any]
    """The fields that matter. One that the object does not have is left out."""
    created_at: float | None = None
    amount: int | None = None
    """In the currency's ISO 4217 minor units."""
    currency: str | None = None


class Api:
    """One source's access to its provider. A provider overrides what it has."""

    default_base: ClassVar[str | None] = None
    default_rate: ClassVar[float] = 2
    """Requests a second. The provider's limit is shared with the application's own calls."""

    event_retention: float | None = None
    object_types: Sequence[str] = ()
    unlisted_types: Sequence[str] = ()
    """Those of the object types that can only be fetched by id."""
    object_retention: float | None = None
    """Past this age, the provider may deny an object that exists."""

    def __init__(self, provider: Provider, key: str, base: str | None, options: ApiOptions) -> None:
        self.provider = provider
        self.options = options
        self._key = key
        base = base or self.usual_base()
        if not base:
            raise ValueError("`api_base` is needed with `api_key` for this provider")
        self.client = Client(
            base,
            requests_per_second=options.requests_per_second
            or (None if _is_loopback(base) else self.default_rate),
            timeout=options.timeout_seconds,
            authorize=self.authorize,
            inspect=self.inspect,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def usual_base(self) -> str | None:
        return self.default_base

    def authorize(self, call: Call) -> Call:
        return self.with_headers(call, {"Authorization": f"Bearer {self._key}"})

    def with_headers(self, call: Call, headers: Mapping[str, str]) -> Call:
        return replace(call, headers={**headers, **self.options.headers, **call.headers})

    def inspect(self, answer: Answer) -> None:
        """Raise for a failure that the provider reports in a way of its own."""

    def subscription(self, path: str) -> Subscription | None:
        """Return what is sent to the endpoint whose URL ends in the path, if that can be told."""
        return None

    def accounts(self) -> Sequence[str | None]:
        """None stands for the key's own account."""
        return (None,)

    def feeds(self, types: Sequence[str], accounts: Sequence[str | None]) -> Sequence[Feed]:
        """Return the lists that hold events of these types."""
        return ()

    def list_events(
        self, feed: Feed, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[ListedEvent]]:
        """Yield at least the events in [start, end), in any order."""
        raise ApiError(f"{self.provider.title} does not list its events.")

    def listed(self, payload: dict[str, Any], own_id: str, created_at: float) -> ListedEvent:
        """Name a listed payload as the receiver would name it."""
        identity = self.provider.identify(payload, {}, b"")
        event_id = identity.event_id or own_id
        alias = None if own_id == event_id else own_id
        return ListedEvent(event_id, identity.type, created_at, payload, alias)

    def delivery(self, item: dict[str, Any]) -> Delivery:
        """Return the webhook that a listed event's item stands for."""
        return Delivery(msgspec.json.encode(item))

    def list_objects(
        self, type: str, account: str | None, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[Snapshot]]:
        """Yield at least the objects created in [start, end), in any order."""
        raise ApiError(f"{self.provider.title} does not list objects of the type {type}.")

    def can_fetch(self, wanted: Snapshot) -> bool:
        return wanted.type in self.object_types

    def fetch(self, wanted: Snapshot, api_version: str | None = None) -> Snapshot:
        """Return the object's current state, marked as deleted if it is confirmed gone.

        Pass an event's `api_version` to get the object in the shape that the event has.
        """
        raise ApiError(f"{self.provider.title} cannot be asked for a {wanted.type}.")

    def facts(self, type: str, data: dict[str, Any]) -> Facts:
        """Never raises, whatever shape the data has."""
        return Facts({})

    def money(self, type: str, field: str, value: Any, currency: str) -> int | None:
        """Return a compared field in ISO 4217 minor units, or None if it is not money."""
        return None

    def announces(self, type: str, data: dict[str, Any]) -> Sequence[str] | None:
        """Return the event types of which one tells that an object reached this state."""
        return None

    def dashboard_url(self, type: str, id: str, account: str | None = None) -> str | None:
        """Return the provider's own page for an object, or for the type `event`."""
        return None


def segment(id: str) -> str:
    """Ids come from payloads, so one must not be able to name another path."""
    if not id.strip("."):
        raise ApiError("An object without an id cannot be fetched.")
    return quote(id, safe="", errors="replace")


def _is_loopback(base: str) -> bool:
    host = urlsplit(base).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
