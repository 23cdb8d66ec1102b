"""Any REST API with lists, as its configuration describes it. Paddle and Square are presets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote

import msgspec

from hookkeeper.providers.apis.client import Call, basic, segment
from hookkeeper.providers.apis.contract import DAY, Api, Delivery, Facts, Feed, ListedEvent, Page
from hookkeeper.providers.apis.errors import ApiError
from hookkeeper.providers.apis.options import ApiOptions, EventListing, Paging
from hookkeeper.providers.apis.paging import first_call, identified, walk
from hookkeeper.providers.apis.values import as_text, picked
from hookkeeper.providers.contract import Provider, Request, Snapshot
from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import BODY_HASH
from hookkeeper.providers.money import as_integer, from_decimal, from_minor_units
from hookkeeper.providers.paths import dig
from hookkeeper.providers.times import read_time


class RestApi(Api):
    preset: ClassVar[EventListing | None] = None

    def __init__(self, provider: Provider, key: str, base: str | None, options: ApiOptions) -> None:
        self._events = options.events or self.preset
        keyed_by_body = isinstance(provider, Described) and BODY_HASH in provider.layout.event_id
        if self._events and keyed_by_body:
            # A listed event has other bytes than its webhook, so each would look missed.
            raise ValueError("`api.events` needs `event_id` to name the field with an event's id")
        super().__init__(provider, key, base, options)
        self.object_types = tuple(options.objects)
        if self._events and self._events.retention_days:
            self.event_retention = self._events.retention_days * DAY

    def authorize(self, call: Call) -> Call:
        auth = self.options.auth
        name, value = auth.name or "Authorization", auth.prefix + self._key
        if auth.style == "query":
            return self.with_headers(replace(call, params={**call.params, name: value}), {})
        if auth.style == "basic":
            value = basic(value if ":" in value else f"{value}:")
        elif auth.style == "bearer":
            value = f"Bearer {value}"
        return self.with_headers(call, {name: value})

    def feeds(self, types: Sequence[str], accounts: Sequence[str | None]) -> Sequence[Feed]:
        return (Feed(),) if self._events else ()

    def list_events(
        self, feed: Feed, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[ListedEvent]]:
        listing = self._events
        assert listing
        for page in walk(self.client, listing, first_call(listing, start, end), cursor):
            yield Page([self._event(listing, item) for item in page.items], page.cursor)

    def _event(self, listing: EventListing, item: dict[str, Any]) -> ListedEvent:
        _, created_at = identified(listing, item)
        payload, delivery = dig(item, listing.payload), self.delivery(item)
        identity = self.provider.identify(payload, delivery.headers, delivery.body)
        # An id that falls back on the body's hash is not the webhook's.
        bodiless = self.provider.identify(payload, delivery.headers, b"")
        if identity.event_id is None or identity.event_id != bodiless.event_id:
            raise ApiError(f"An item of {listing.path} lacks the id that its webhook would have.")
        money = identity.amount, identity.currency
        return ListedEvent(identity.event_id, identity.type, created_at, item, None, *money)

    def delivery(self, item: dict[str, Any]) -> Delivery:
        listing = self._events
        assert listing
        if (payload := dig(item, listing.payload)) is None:
            raise ApiError(f"An item of {listing.path} lacks a payload at `{listing.payload}`.")
        delivery = Delivery(msgspec.json.encode(payload))
        if not isinstance(self.provider, Described):
            return delivery
        # Some senders put an event's id and type in headers.
        request = Request("POST", "", delivery.headers, delivery.body)
        id, type = (str(dig(item, path, "")) for path in (listing.id, listing.type))
        return replace(delivery, headers=self.provider.label(request, id, type).headers)

    def list_objects(
        self, type: str, account: str | None, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[Snapshot]]:
        listing = self.options.objects[type]
        for page in walk(self.client, listing, first_call(listing, start, end), cursor):
            states = [
                self._state(type, identified(listing, item)[0], item, page.started_at)
                for item in page.items
            ]
            yield Page(states, page.cursor)

    def fetch(self, wanted: Snapshot, api_version: str | None = None) -> Snapshot:
        if not self.can_fetch(wanted):
            return super().fetch(wanted)
        listing = self.options.objects[wanted.type]
        call = Call(listing.fetch.replace("{id}", segment(wanted.id)))
        data, started_at = self.retrieve(call, wanted.id, None, listing.fetch_item, listing.id)
        state = self._state(wanted.type, wanted.id, data, started_at)
        # A record may have its event's time, which can be later than the object's next `updated`.
        return replace(state, at=max(state.at or 0, math.floor(started_at)))

    def _state(
        self, type: str, id: str, data: dict[str, Any] | None, started_at: float
    ) -> Snapshot:
        listing = self.options.objects[type]
        at = read_time(dig(data, listing.updated)) or math.floor(started_at)
        status = as_text(dig(data, listing.status))
        return Snapshot(type, id, data, status, at, deleted=data is None)

    def facts(self, type: str, data: dict[str, Any]) -> Facts:
        if (listing := self.options.objects.get(type)) is None:
            return Facts({})
        currency = (as_text(dig(data, listing.currency)) or "").upper()
        return Facts(
            picked(data, **{path: path for path in listing.fields}),
            read_time(dig(data, listing.created)),
            self.money(type, listing.amount or "", dig(data, listing.amount), currency),
            currency or None,
            read_time(dig(data, listing.updated)),
        )

    def money(self, type: str, field: str, value: Any, currency: str) -> int | None:
        listing = self.options.objects.get(type)
        if listing is None or field != listing.amount:
            return None
        if listing.amount_unit == "major":
            return from_decimal(value, currency)[0]
        return from_minor_units(as_integer(value), currency, self.provider.exponents)[0]

    def dashboard_url(self, type: str, id: str, account: str | None = None) -> str | None:
        listing = self.options.objects.get(type)
        template = listing.dashboard_url if listing else None
        return template and template.replace("{id}", quote(id, safe=""))


class PaddleApi(RestApi):
    default_rate = 1
    preset = EventListing(
        path="/events",
        params={"per_page": 200, "order_by": "id[ASC]"},
        items="data",
        paging=Paging(
            style="next_url",
            next="meta.pagination.next",
            has_more="meta.pagination.has_more",
            rehost=True,
        ),
        id="event_id",
        type="event_type",
        created="occurred_at",
        since_param="from",
        until_param="to",
        retention_days=90,
    )

    def usual_base(self) -> str:
        return f"https://{'sandbox-' if self.provider.environment == 'test' else ''}api.paddle.com"


class SquareApi(RestApi):
    preset = EventListing(
        path="/v2/events",
        method="POST",
        params={"limit": 100},
        items="events",
        empty_omits_items=True,
        error="errors",
        paging=Paging(style="cursor", param="cursor", next="cursor"),
        id="event_id",
        created="created_at",
        since_param="query.filter.created_at.start_at",
        until_param="query.filter.created_at.end_at",
        retention_days=28,
    )

    def usual_base(self) -> str:
        sandbox = "sandbox" if self.provider.environment == "test" else ""
        return f"https://connect.squareup{sandbox}.com"

    def authorize(self, call: Call) -> Call:
        version = {"Square-Version": self.options.version or "2026-11-18"}
        return self.with_headers(super().authorize(call), version)
