"""Which events a run expects us to have."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec

from hookkeeper import clock
from hookkeeper.processing.registry import Registry, matches
from hookkeeper.providers.apis.contract import Api
from hookkeeper.providers.layout import UNKNOWN_TYPE
from hookkeeper.settings import Source
from hookkeeper.store import holdings
from hookkeeper.store.tables.reconciliation import Run

CONFIGURED = "the configuration"
ENDPOINT = "the provider's settings for the endpoint"
OBSERVED = "the types received so far and those that a step names"


class Scope(msgspec.Struct, dict=True):
    basis: str = OBSERVED
    types: dict[str, float] = {}
    """Each pattern, with the time since which such events are expected."""
    excluded: list[str] = []
    subscribed: list[str] | None = None
    """What the provider says that it sends, if it says."""
    enabled: bool = True
    api_version: str | None = None
    accounts: list[str | None] = []
    senders: list[str | None] = []
    """The accounts that have ever delivered an event. None is the key's own."""
    disconnected: dict[str, float] = {}
    """The accounts that the key has lost, and when a run found that."""
    objects: list[str] = []
    columns: dict[str, list[str]] = {}
    """For each table, the columns that are compared."""
    premises: str = ""
    """Stands for what must stay the same for the run to go on from a checkpoint."""

    @classmethod
    def of(cls, run: Run) -> "Scope":
        return msgspec.convert(run.scope, cls)

    def stored(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    def covers(self, type: str, created_at: float) -> bool:
        if type not in self._starts:
            wild = not matches(type, self.excluded)
            starts = [
                at for p, at in self.types.items() if p == type or (wild and matches(type, [p]))
            ]
            self._starts[type] = min(starts, default=float("inf"))
        return created_at >= self._starts[type]

    def expects(self, type: str) -> bool:
        """Whether such events are sent, and one that is lost would be found."""
        sent = self.subscribed is None or matches(type, self.subscribed)
        return sent and self.covers(type, clock.now())

    @cached_property
    def _starts(self) -> dict[str, float]:
        return {}

    def would_announce(self, api: Api, type: str, data: dict[str, Any]) -> bool:
        """False if no event tells of this state, or the endpoint takes only the type's others."""
        events = api.announces(type, data)
        if events is not None and not events:
            return False
        if events is None or not self._sends_any(api.announces(type, None) or ()):
            return True
        return self._sends_any(events)

    def _sends_any(self, events: Sequence[str]) -> bool:
        names = (name for event in events for name in (event, f"v1.{event}"))
        return any(matches(name, self.subscribed or ()) for name in names)


def find(source: Source, api: Api, registry: Registry, earlier: Run | None) -> Scope:
    subscription = api.subscription(f"/hooks/{source.name}")
    received = [type for type in holdings.types(source.name) if type != UNKNOWN_TYPE]
    scope = Scope()
    if subscription:
        scope.subscribed, scope.enabled = list(subscription.types), subscription.enabled
        scope.api_version = subscription.api_version
    if source.reconcile.events is not None:
        scope.basis, scope.types = CONFIGURED, dict.fromkeys(source.reconcile.events, 0)
    elif subscription:
        scope.basis, scope.types = ENDPOINT, _since_subscribed(subscription.types, earlier)
        scope.excluded = list(subscription.excluded)
        scope.types |= {type: 0 for type in received if matches(type, scope.excluded)}
    else:
        steps = (step for step in registry.subscriptions if step.source == source.name)
        named = [p for step in steps for p in step.patterns if not set(p) & set("*?[")]
        scope.types = dict.fromkeys(sorted({*received, *named}), 0)
    return scope


def _since_subscribed(types: Sequence[str], earlier: Run | None) -> dict[str, float]:
    """A type that was added to the endpoint was not missed before the run that noticed it."""
    before = Scope.of(earlier) if earlier else Scope()
    if earlier is None or before.basis != ENDPOINT:
        return dict.fromkeys(types, 0)
    now = clock.now()
    kept = {type: at for type, at in before.types.items() if matches(type, types)}
    return kept | {
        type: min((at for old, at in before.types.items() if matches(type, [old])), default=now)
        for type in types
    }
