"""GitHub's list of a hook's deliveries, for a repository, an organisation or an app."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from hookkeeper.providers.apis.client import Answer, Call, describe, retry_after, segment
from hookkeeper.providers.apis.contract import (
    DAY,
    Api,
    Delivery,
    Feed,
    ListedEvent,
    Page,
    Subscription,
)
from hookkeeper.providers.apis.errors import ApiError, Unavailable, Unconfirmed
from hookkeeper.providers.apis.options import Listing, Paging
from hookkeeper.providers.apis.paging import first_call, identified, walk
from hookkeeper.providers.paths import dig
from hookkeeper.providers.times import read_time


class GitHubApi(Api):
    default_base = "https://api.github.com"
    default_rate = 0.5
    event_retention = 3 * DAY

    @property
    def _hook(self) -> str:
        return str(self.options.hook).strip("/")

    def authorize(self, call: Call) -> Call:
        token = self._app_token() if self._hook == "app/hook" else self._key
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": self.options.version or "2022-11-28",
        }
        return self.with_headers(call, headers)

    def _app_token(self) -> str:
        now = int(time.time())
        claims = {"iss": self.options.client_id, "iat": now - 60, "exp": now + 300}
        try:
            return jwt.encode({"alg": "RS256"}, claims, self._app_key)
        except (ValueError, TypeError, JoseError):
            detail = "For an app's hook, `api_key` must be the app's private key in PEM."
            raise ApiError(detail) from None

    @cached_property
    def _app_key(self) -> RSAKey:
        """Reading a key takes far longer than signing with it."""
        return RSAKey.import_key(self._key)

    def inspect(self, answer: Answer) -> None:
        response = answer.response
        if response.status_code not in (403, 429):
            return
        wait = retry_after(response)
        if wait is None and response.headers.get("x-ratelimit-remaining") == "0":
            wait = max((read_time(response.headers.get("x-ratelimit-reset")) or 0) - time.time(), 1)
        limited = "rate limit" in str(dig(answer.data, "message"))
        if wait is not None or limited or response.status_code == 429:
            message = f"{describe(answer)}. The rate limit was reached."
            raise Unavailable(message, 429, 60 if wait is None else wait)

    def subscription(self, path: str) -> Subscription:
        return Subscription(["*"])  # The list holds only what was sent to this hook.

    def feeds(self, types: Sequence[str], accounts: Sequence[str | None]) -> Sequence[Feed]:
        return (Feed("deliveries"),)

    def list_events(
        self, feed: Feed, start: float, end: float, cursor: str | None = None
    ) -> Iterator[Page[ListedEvent]]:
        listing = Listing(
            path=f"/{self._hook}/deliveries",
            params={"per_page": 100},
            paging=Paging(style="link_header"),
            id="guid",
            created="delivered_at",
        )
        for page in walk(self.client, listing, first_call(listing), cursor):
            events = [_event(item, *identified(listing, item)) for item in page.items]
            # There is no time filter, and the newest come first.
            if events and max(event.created_at for event in events) < start:
                yield Page(events, None)
                return
            yield Page(events, page.cursor)

    def delivery(self, item: dict[str, Any]) -> Delivery:
        id = str(item.get("id"))
        whole, _ = self.retrieve(Call(f"/{self._hook}/deliveries/{segment(id)}"), id, None)
        if (payload := dig(whole, "request.payload")) is None:
            raise Unconfirmed("GitHub did not keep this delivery's payload.")
        headers = {
            "content-type": "application/json",
            "x-github-delivery": str(item["guid"]),
            "x-github-event": str(item.get("event")),
        }
        return Delivery(msgspec.json.encode(payload), headers)

    def dashboard_url(self, type: str, id: str, account: str | None = None) -> str | None:
        kind, _, rest = self._hook.partition("/")
        if kind == "app" or self.client.base.host != "api.github.com":
            return None
        owner, _, number = rest.rpartition("/hooks/")
        prefix = "organizations/" if kind == "orgs" else ""
        return f"https://github.com/{prefix}{owner}/settings/hooks/{number}?tab=deliveries"


def _event(item: dict[str, Any], guid: str, delivered_at: float) -> ListedEvent:
    type = ".".join(str(part) for part in (item.get("event"), item.get("action")) if part)
    return ListedEvent(guid, type, delivered_at, item)
