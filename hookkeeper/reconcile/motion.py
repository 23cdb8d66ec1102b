"""Knows which objects are still changing, so that a difference in passing is not reported."""

import math
from collections.abc import Callable, Sequence

from hookkeeper import clock
from hookkeeper.providers.apis import ApiError
from hookkeeper.providers.apis.contract import Api, Feed
from hookkeeper.reconcile.scope import Scope
from hookkeeper.settings import Source
from hookkeeper.store import holdings
from hookkeeper.text import as_key

LIST_LAG = 2
"""Seconds that an event is given to show in the provider's list."""
_DRIFT = 60
"""How far the provider's clock may be from ours."""


class Motion:
    def __init__(
        self, source: Source, api: Api, scope: Scope, now: float, sleep: Callable[[float], None]
    ) -> None:
        self._source, self._api, self._scope, self._sleep = source, api, scope, sleep
        self.settled_at = now - source.reconcile.settle_seconds
        self._moving: set[str] = set()
        self._looked_at: dict[Feed, float] = {}

    def moving(
        self, accounts: dict[str, str | None], observed_at: float, states: Sequence[str]
    ) -> set[str]:
        """Return those of the objects with a recent event, or with one of ours in these states.

        `accounts` has the objects' ids as keys. Their states were all known by `observed_at`.
        """
        if not accounts:
            return set()
        lag = min(LIST_LAG, self._source.reconcile.settle_seconds)
        for feed in self._api.feeds(list(self._scope.types), list(set(accounts.values()))):
            if self._looked_at.get(feed, 0) < observed_at + lag:
                self._sleep(max(0, observed_at + lag - clock.now()))
                self._look(feed)
        awaited = holdings.awaited(self._source.name, list(accounts), states)
        # The list can be further behind than the webhooks are.
        heard = holdings.events_about(self._source.name, list(accounts), self.settled_at)
        latest = clock.now() + _DRIFT
        recent = {e.object_id for e in heard if self.settled_at <= (e.created_at or 0) < latest}
        return awaited | {id for id in accounts if id in recent or id in self._moving}

    def _look(self, feed: Feed) -> None:
        now = clock.now()
        since = max(math.floor(self.settled_at), self._looked_at.get(feed, 0) - _DRIFT)
        try:
            for page in self._api.list_events(feed, since, now + _DRIFT):
                recent = [event for event in page.items if event.created_at >= since]
                held = holdings.events(self._source.name, [as_key(e.event_id) for e in recent])
                for event in recent:
                    # Times are whole seconds, so the first second is on both sides of the line.
                    owed = as_key(event.event_id) not in held and self._scope.covers(
                        event.type, event.created_at
                    )
                    if owed or event.created_at >= self.settled_at:
                        self._moving.update(map(as_key, self._api.mentions(event.item)))
        except ApiError as error:
            if error.status not in (403, 404):  # The run already says that it cannot list events.
                raise
        self._looked_at[feed] = now
