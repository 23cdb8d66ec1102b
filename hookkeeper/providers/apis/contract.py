"""What Hookkeeper asks of a provider's API."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from hookkeeper.providers.apis.client import Answer, Call, Client, describe, is_loopback
from hookkeeper.providers.apis.errors import ApiError
from hookkeeper.providers.apis.options import ApiOptions, Listing
from hookkeeper.providers.apis.paging import walk
from hookkeeper.providers.apis.values import as_text
from hookkeeper.providers.contract import Headers, Provider, Snapshot
from hookkeeper.providers.money import from_decimal
from hookkeeper.providers.paths import dig

DAY = 86_400
Json = dict[str, Any]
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
    enabled: bool = True


@dataclass(frozen=True, slots=True)
class ListedEvent:
    event_id: str
    """The id under which its webhook would have been stored."""
    type: str
    created_at: float
    item: Json
    alias: str | None = None
    """Another id under which it may have been stored."""
    amount: int | None = None
    currency: str | None = None


@dataclass(frozen=True, slots=True)
class Delivery:
    """An event as its webhook would have carried it, but for the signature."""

    body: bytes
    headers: Headers = field(default_factory=lambda: {"content-type": "application/json"})


@dataclass(frozen=True, slots=True)
class Facts:
    """An object in the form in which it is compared, whichever shape it came in."""

    fields: Json
    """The fields that matter. One that the object does not have is left out."""
    created_at: float | None = None
    amount: int | None = None
    """In the currency's ISO 4217 minor units."""
    currency: str | None = None
    updated_at: float | None = None


class Api:
    """One source's access to its provider. A provider overrides what it has."""

    default_base: ClassVar[str | None] = None
    default_rate: ClassVar[float] = 2
    """Requests a second. The provider's limit is shared with the application's own calls."""

    event_retention: float | None = None
    object_types: Sequence[str] = ()
    unlisted_types: Sequence[str] = ()
    """Those of the object types that can only be fetched by id."""
    money_fields: frozenset[str] = frozenset()
    has_accounts = False
    has_versioned_events = False
    """Whether a listed event can be in another API version than its webhook was."""
    endpoint_version: str | None = None
    """Objects are asked for in this version, so that they have the shape that webhooks have."""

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
            or (None if is_loopback(base) else self.default_rate),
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

    def endpoints(self, listing: Listing, call: Call, url_at: str, path: str) -> list[Json]:
        """Return this source's items in a list of webhook endpoints."""

        def is_ours(endpoint: Json) -> bool:
            if self.options.endpoint_id:
                return endpoint.get("id") == self.options.endpoint_id
            return str(dig(endpoint, url_at)).partition("?")[0].rstrip("/").endswith(path)

        try:
            pages = walk(self.client, listing, call, None)
            return [endpoint for page in pages for endpoint in page.items if is_ours(endpoint)]
        except ApiError as error:
            if error.status in (400, 403, 404):  # A restricted key need not see endpoints.
                return []
            raise

    def accounts(self, seen: Collection[str | None] = ()) -> Sequence[str | None]:
        """Return the accounts to list, given those that events came from. None is the key's own."""
        return (None,)

    def connected_accounts(self) -> Iterator[str]:
        """Yield every other account that the key can reach."""
        return iter(())

    def feeds(self, types: Sequence[str], accounts: Sequence[str | None]) -> Sequence[Feed]:
        """Return the lists that hold events of these types."""
        return ()

    def list_events(
        self, feed: Feed, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[ListedEvent]]:
        """Yield at least the events in [start, end), in any order."""
        raise ApiError(f"{self.provider.title} does not list its events.")

    def listed(self, payload: Json, own_id: str, created_at: float) -> ListedEvent:
        """Name a listed payload as the receiver would name it."""
        it = self.provider.identify(payload, {}, b"")
        event_id = it.event_id or own_id
        alias = None if own_id == event_id else own_id
        return ListedEvent(event_id, it.type, created_at, payload, alias, it.amount, it.currency)

    def delivery(self, item: Json) -> Delivery:
        """Return the webhook that a listed event's item stands for."""
        return Delivery(msgspec.json.encode(item))

    def mentions(self, item: Json) -> Sequence[str]:
        """Return the ids of the objects that may have changed along with a listed event."""
        id = self.provider.identify(item, {}, b"").object_id
        return (id,) if id else ()

    def object_horizon(self) -> float:
        """Return the creation time before which the provider hides objects from this key."""
        return 0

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

    def retrieve(
        self, call: Call, id: str, gone: Sequence[str] | None, item_at: str = "", id_at: str = "id"
    ) -> tuple[Json | None, float]:
        """Return an object, or None if it is gone, and when the request began.

        `gone` holds the provider's error codes for that. A 404 without one comes from a wrong
        address or a proxy, and proves nothing.
        """
        try:
            answer = self.client.send(call)
        except ApiError as error:
            if error.status not in (404, 410):
                raise
            if gone and error.code not in gone:
                why = f"Without the error code {gone[0]}, that does not prove the object gone."
                raise ApiError(f"{error} {why}", error.status, error.code) from None
            return None, error.started_at
        data = dig(answer.data, item_at)
        if as_text(dig(data, id_at)) != id:
            raise ApiError(f"{describe(answer)} with something other than that object.")
        return data, answer.started_at

    def facts(self, type: str, data: Json) -> Facts:
        """Never raises, whatever shape the data has."""
        return Facts({})

    def money(self, type: str, field: str, value: Any, currency: str) -> int | None:
        """Return a compared field in ISO 4217 minor units, or None if it is not money."""
        return from_decimal(value, currency)[0] if field in self.money_fields else None

    def announces(self, type: str, data: Json | None) -> Sequence[str] | None:
        """Return the event types of which one tells that an object reached this state, or any."""
        return None

    def implied_by(self, type: str, status: str | None) -> str | None:
        """Return the type of an event about another object that alone tells of this status."""
        return None

    def dashboard_url(self, type: str, id: str, account: str | None = None) -> str | None:
        """Return the provider's own page for an object, or for the type `event`."""
        return None
