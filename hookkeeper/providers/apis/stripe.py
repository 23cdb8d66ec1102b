"""Stripe's API: snapshot and thin events, the payment objects, and connected accounts."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from hookkeeper.providers.apis import OBJECT_TYPES, stripe_objects
from hookkeeper.providers.apis.client import Answer, Call, failure, refusal, segment
from hookkeeper.providers.apis.contract import (
    DAY,
    Api,
    Facts,
    Feed,
    ListedEvent,
    Page,
    Subscription,
)
from hookkeeper.providers.apis.errors import ApiError, Disconnected, Unavailable, WrongKey
from hookkeeper.providers.apis.options import Listing, Paging
from hookkeeper.providers.apis.paging import first_call, identified, walk
from hookkeeper.providers.apis.stripe_objects import MONEY_FIELDS, RESOURCES
from hookkeeper.providers.apis.values import as_text
from hookkeeper.providers.contract import Snapshot
from hookkeeper.providers.paths import dig
from hookkeeper.providers.senders.stripe import own_id

V2_VERSION = "2026-12-16.endive"
"""v2 refuses a request without a version; v1 falls back on the account's own."""
THIN = "thin events"
_THIN_PREFIXES = ("v1.", "v2.")
_NOT_IN_WILDCARD = (
    "identity.verification_session.redacted",
    "issuing_authorization.request",
    "reporting.report_type.updated",
    "treasury.*",
)
_MENTIONS = (
    "related_object.id",
    *(f"data.object.{name}" for name in ("id", "charge", "latest_charge", "payment_intent")),
)
_OBJECT_URL = re.compile(r"/v[12](/\w[\w.-]*)+(\?[\w=&%\[\].-]*)?", re.ASCII)
_HEADER_VALUE = re.compile(r"[\w./-]+", re.ASCII)


def _listing(path: str, **params: str) -> Listing:
    thin = path.startswith("/v2/")
    return Listing(
        path=path,
        params={"limit": 100, **params},
        items="data",
        paging=Paging(style="next_url", next="next_page_url")
        if thin
        else Paging(style="last_id", param="starting_after", has_more="has_more"),
        time_format="rfc3339" if thin else "seconds",
        since_param="created[gte]",
        until_param="created[lt]",
    )


class StripeApi(Api):
    default_base = "https://api.stripe.com"
    default_rate = 5
    event_retention = 30 * DAY
    object_types = OBJECT_TYPES["stripe"]
    has_accounts = has_versioned_events = True

    def inspect(self, answer: Answer) -> None:
        sent = answer.response.request.headers
        account = sent.get("stripe-account") or sent.get("stripe-context")
        if account and dig(answer.data, "error.code") == "account_invalid":
            raise Disconnected(f"The account {account} is not connected to this API key.", 403)
        advice = answer.response.headers.get("stripe-should-retry")
        if answer.response.is_success or advice is None:
            return
        error = failure(answer)
        if advice == "false":
            raise refusal(answer)
        if not isinstance(error, Unavailable):
            raise Unavailable(str(error), error.status)

    def subscription(self, path: str) -> Subscription | None:
        endpoints = self._endpoints(_listing("/v1/webhook_endpoints"), "url", path)
        destinations = self._endpoints(
            _listing("/v2/core/event_destinations", **{"include[0]": "webhook_endpoint.url"}),
            "webhook_endpoint.url",
            path,
        )
        thin = [found for found in destinations if found.get("event_payload") == "thin"]
        every = endpoints + thin
        enabled = [found for found in every if found.get("status") != "disabled"]
        chosen = enabled or every
        # A staging server's endpoint often has the same path, and its types are not ours.
        if len({urlsplit(_url_of(found)).netloc for found in chosen}) != 1:
            return None
        types = sorted({str(t) for found in chosen for t in found.get("enabled_events") or ()})
        versions = {as_text(found.get("api_version")) for found in chosen if found in endpoints}
        self.endpoint_version = versions.pop() if len(versions) == 1 else None
        return Subscription(
            types,
            excluded=_NOT_IN_WILDCARD if "*" in types else (),
            api_version=self.endpoint_version,
            enabled=bool(enabled),
        )

    def _endpoints(self, listing: Listing, url_at: str, path: str) -> list[dict[str, Any]]:
        call = first_call(listing, headers=self._headers(listing.path, None))
        return self.endpoints(listing, call, url_at, path)

    def accounts(self, seen: Collection[str | None] = ()) -> Sequence[str | None]:
        if not (asked := self.options.accounts):
            return sorted(seen, key=str) or (None,)
        connected = list(self.connected_accounts() if asked == "all" else asked)
        return [None, *connected] if None in seen else connected

    def connected_accounts(self) -> Iterator[str]:
        listing = _listing("/v1/accounts")
        for page in walk(self.client, listing, first_call(listing), None):
            yield from (str(account.get("id")) for account in page.items)

    def feeds(self, types: Sequence[str], accounts: Sequence[str | None]) -> Sequence[Feed]:
        names = sorted({THIN if t.startswith(_THIN_PREFIXES) else "events" for t in types})
        return [Feed(name, account) for name in names for account in accounts]

    def list_events(
        self, feed: Feed, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[ListedEvent]]:
        listing = _listing("/v2/core/events" if feed.name == THIN else "/v1/events")
        call = first_call(listing, start, end, self._headers(listing.path, feed.account))
        for page in walk(self.client, listing, call, cursor):
            yield Page([self._event(listing, feed, item) for item in page.items], page.cursor)

    def _check_mode(self, item: dict[str, Any]) -> None:
        mode = {True: "live", False: "test"}.get(item.get("livemode", ""))
        if mode and mode != self.provider.environment:
            raise WrongKey(f"The API key is for {mode} mode, but the source is not.")

    def _event(self, listing: Listing, feed: Feed, item: dict[str, Any]) -> ListedEvent:
        self._check_mode(item)
        if feed.account:  # A webhook names the account; the account's own list need not.
            field = "context" if feed.name == THIN else "account"
            item[field] = item.get(field) or feed.account
        return self.listed(item, *identified(listing, item))

    def mentions(self, item: dict[str, Any]) -> Sequence[str]:
        ids = (as_text(dig(item, path)) for path in _MENTIONS)
        return [id for id in ids if id]

    def list_objects(
        self, type: str, account: str | None, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[Snapshot]]:
        every_status = {"status": "all"} if type == "subscription" else {}
        listing = _listing(f"/v1/{RESOURCES[type].path}", **every_status)
        call = first_call(listing, start, end, self._headers(listing.path, account))
        for page in walk(self.client, listing, call, cursor):
            for item in page.items:
                self._check_mode(item)
            states = [
                _state(type, identified(listing, item)[0], account, item, page.started_at)
                for item in page.items
            ]
            yield Page(states, page.cursor)

    def can_fetch(self, wanted: Snapshot) -> bool:
        return wanted.type in RESOURCES or bool(_OBJECT_URL.fullmatch(wanted.url or ""))

    def fetch(self, wanted: Snapshot, api_version: str | None = None) -> Snapshot:
        if not self.can_fetch(wanted):
            return super().fetch(wanted)
        resource = RESOURCES.get(wanted.type)
        path = f"/v1/{resource.path}/{segment(wanted.id)}" if resource else str(wanted.url)
        call = Call(path, headers=self._headers(path, wanted.account, api_version))
        id = own_id(wanted.id, wanted.account)
        data, started_at = self.retrieve(call, id, ("resource_missing", "not_found"))
        return _state(wanted.type, wanted.id, wanted.account, data, started_at)

    def _headers(
        self, path: str, account: str | None, version: str | None = None
    ) -> dict[str, str]:
        version = self.options.version or version or self.endpoint_version
        if path.startswith("/v2/"):
            headers = {"Stripe-Version": self.options.version or V2_VERSION}
        else:
            headers = {"Stripe-Version": version} if version else {}
        if account:
            by_context = path.startswith("/v2/") or "/" in account
            headers["Stripe-Context" if by_context else "Stripe-Account"] = account
        if not all(map(_HEADER_VALUE.fullmatch, headers.values())):
            raise ApiError("The account or the API version is not in Stripe's form.")
        return headers

    def facts(self, type: str, data: dict[str, Any]) -> Facts:
        return stripe_objects.facts(type, data)

    def money(self, type: str, field: str, value: Any, currency: str) -> int | None:
        return stripe_objects.money(value, currency) if field in MONEY_FIELDS else None

    def announces(self, type: str, data: dict[str, Any] | None) -> Sequence[str] | None:
        return stripe_objects.announces(type, data)

    def dashboard_url(self, type: str, id: str, account: str | None = None) -> str | None:
        page = "events" if type == "event" else type in RESOURCES and RESOURCES[type].page
        mode = "test" if self.provider.environment == "test" else None
        parts = [quote(part, safe="") for part in (account, mode, page or "search") if part]
        ending = ("/" if page else "?query=") + quote(own_id(id, account), safe="")
        return f"https://dashboard.stripe.com/{'/'.join(parts)}{ending}"


def _url_of(endpoint: dict[str, Any]) -> str:
    return str(endpoint.get("url") or dig(endpoint, "webhook_endpoint.url"))


def _state(
    type: str, id: str, account: str | None, data: dict[str, Any] | None, started_at: float
) -> Snapshot:
    return Snapshot(
        type,
        id,
        data,
        status=as_text(dig(data, "status")),
        at=math.floor(started_at),
        deleted=data is None or data.get("deleted") is True,
        account=account,
    )
