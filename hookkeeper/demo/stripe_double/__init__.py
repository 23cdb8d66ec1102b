"""A simulated Stripe with state, shared by the demo and the tests. It sends no webhooks itself.

with StripeDouble() as stripe:
    change = stripe.create("charge", amount=1999)  # deliver change.event, or "lose" it
    stripe.update(change.id, event=None, amount_refunded=1999)  # no event at all
"""

import itertools
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from hookkeeper.demo.stripe_double.api import PATHS, StripeHttp
from hookkeeper.demo.stripe_double.shapes import EVENT_FAMILIES, FIRST_EVENTS, PREFIXES, shape
from hookkeeper.demo.stripe_double.state import Json

API_VERSION = "2026-12-16.endive"
USUAL = "usual"
"""As an event type: the one that Stripe usually makes for such a change."""


@dataclass(frozen=True, slots=True)
class Change:
    object: Json
    event: Json
    """Empty if the change made no event."""

    @property
    def id(self) -> str:
        return str(self.object["id"])


class StripeDouble(StripeHttp):
    def __init__(self, *, livemode: bool = True, api_key: str | None = None, port: int = 0) -> None:
        mode = "live" if livemode else "test"
        super().__init__(api_key or f"rk_{mode}_simulated{secrets.token_hex(8)}", port)
        self.livemode = livemode
        self.api_version = API_VERSION
        """The account's default, in which listed events are written."""
        self._numbers = itertools.count(1)
        self._batch = secrets.token_hex(3)

    def create(
        self,
        type: str,
        /,
        *,
        event: str | None = USUAL,
        at: float | None = None,
        account: str | None = None,
        **fields: Any,
    ) -> Change:
        item = self._new(type, _second(at), fields)
        with self.lock:
            self.state.add(account, [(item["created"], item)])
            usual = FIRST_EVENTS.get(type, "created")
            return self._announce(item, event, usual, item["created"], account)

    def create_many(self, type: str, every: Iterable[Json], account: str | None = None) -> None:
        """Add history without events. Each dictionary holds fields, such as `created`."""
        items = (self._new(type, _second(None), fields) for fields in every)
        with self.lock:
            self.state.add(account, ((item["created"], item) for item in items))

    def update(
        self, id: str, /, *, event: str | None = USUAL, at: float | None = None, **fields: Any
    ) -> Change:
        with self.lock:
            before, account = self.state.find(id)
            self.state.replace(item := before | fields)
            previous = {name: before.get(name) for name in fields}
            return self._announce(item, event, "updated", _second(at), account, previous)

    def delete(self, id: str, /, *, event: str | None = USUAL, at: float | None = None) -> Change:
        """A subscription is canceled, a customer leaves a stub, and anything else is gone."""
        with self.lock:
            item, account = self.state.find(id)
            if item["object"] == "subscription":
                self.state.replace(item := item | {"status": "canceled"})
            elif item["object"] == "customer":
                self.state.replace({"id": id, "object": "customer", "deleted": True})
                self.state.unlist(id)
            else:
                self.state.remove(id)
            return self._announce(item, event, "deleted", _second(at), account)

    def get(self, id: str) -> Json:
        with self.lock:
            return self.state.find(id)[0]

    def hide(self, id: str) -> None:
        """Leave an item out of lists, as Stripe does with test clocks. It is still retrievable."""
        with self.lock:
            self.state.unlist(id)

    def thin_event(
        self, type: str, id: str, *, at: float | None = None, twin: str | None = None
    ) -> Json:
        """Make a v2 event, such as `v1.charge.captured`, that only names the object."""
        at = time.time() if at is None else at
        with self.lock:
            item, account = self.state.find(id)
            kind = item["object"]
            event = {
                "id": self._id("evt"),
                "object": "v2.core.event",
                "type": type,
                "created": _iso(at),
                "livemode": self.livemode,
                "context": account,
                "related_object": {"id": id, "type": kind, "url": f"{PATHS[kind]}/{id}"},
            }
            self.state.add(account, [(at, event | ({"snapshot_event": twin} if twin else {}))])
        return event

    def add_endpoint(
        self, url: str, enabled_events: Sequence[str] = ("*",), *, thin: bool = False, **fields: Any
    ) -> Json:
        created = fields.pop("created", _second(None) - 365 * 86_400)
        endpoint: Json = {"status": "enabled", "enabled_events": list(enabled_events)}
        if thin:
            endpoint |= {"id": self._id("ed"), "object": "v2.core.event_destination"}
            endpoint |= {"event_payload": "thin", "webhook_endpoint": {"url": url}}
        else:
            endpoint |= {"id": self._id("we"), "object": "webhook_endpoint"}
            endpoint |= {"url": url, "api_version": self.api_version}
        endpoint |= {"created": _iso(created) if thin else created, "livemode": self.livemode}
        with self.lock:
            self.state.add(None, [(created, endpoint | fields)])
        return endpoint | fields

    def add_account(self) -> str:
        """Connect an account, whose id `create` then takes."""
        id, now = self._id("acct"), _second(None)
        with self.lock:
            self.state.add(None, [(now, {"id": id, "object": "account", "created": now})])
        return id

    def disconnect(self, account: str) -> None:
        self.hide(account)
        self.disconnected.add(account)

    def _id(self, prefix: str) -> str:
        return f"{prefix}_Sim{self._batch}{next(self._numbers):07}"

    def _new(self, type: str, created: int, fields: Json) -> Json:
        id = fields.get("id") or self._id(PREFIXES[type])
        mode = {} if type == "refund" else {"livemode": self.livemode}
        return shape(type, id, {"created": created, **mode, **fields})

    def _announce(
        self,
        item: Json,
        type: str | None,
        usual: str,
        at: int,
        account: str | None,
        previous: Json | None = None,
    ) -> Change:
        if type is None:
            return Change(item, {})
        if type == USUAL:
            type = f"{EVENT_FAMILIES.get(item['object'], item['object'])}.{usual}"
        event = {
            "id": self._id("evt"),
            "object": "event",
            "api_version": self.api_version,
            "created": at,
            "data": {"object": item} | ({"previous_attributes": previous} if previous else {}),
            "livemode": self.livemode,
            "pending_webhooks": 1,
            "request": {"id": None, "idempotency_key": None},
            "type": type,
        } | ({"account": account} if account else {})
        self.state.add(account, [(at, event)])
        return Change(item, event)


def _second(at: float | None) -> int:
    return int(time.time() if at is None else at)


def _iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
