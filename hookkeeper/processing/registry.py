"""Which steps an event gets: the declared handlers, the destinations and the record's fetch."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from hookkeeper.errors import UserError
from hookkeeper.processing.ordering import Order
from hookkeeper.providers import Transitions
from hookkeeper.settings import Settings

if TYPE_CHECKING:
    from hookkeeper.processing.context import Context
    from hookkeeper.processing.event import Event

Function = TypeVar("Function", bound=Callable[["Event", "Context"], object])


@dataclass(frozen=True)
class Handler:
    name: str
    function: Callable[["Event", "Context"], object]
    skip_stale: bool = False
    timeout: float | None = None


@dataclass(frozen=True)
class Subscription:
    step: str
    source: str
    patterns: tuple[str, ...]
    modules: frozenset[str] = frozenset()
    """The packages that were being imported when it was declared."""


@dataclass
class Declarations:
    handlers: dict[str, Handler] = field(default_factory=dict)
    subscriptions: list[Subscription] = field(default_factory=list)
    lifecycles: dict[str, dict[str, Transitions]] = field(default_factory=dict)

    def handler(
        self,
        source: str,
        *types: str,
        name: str | None = None,
        skip_stale: bool = False,
        timeout: float | None = None,
    ) -> Callable[[Function], Function]:
        """Run the function for the source's events of these types, in which `*` is a wildcard.

        Its steps are stored under `name`, which is `module.function` unless given.
        """
        if not (types and all(isinstance(text, str) for text in (source, *types))):
            raise TypeError('Give a source and event types: @handler("stripe", "invoice.paid")')
        if name is not None and (not name or ":" in name):
            raise ValueError("A handler's name cannot be empty or have a colon.")

        def declare(function: Function) -> Function:
            step = name or f"{function.__module__}.{function.__name__}"
            if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
                raise TypeError(f"{step} must be a plain function: calling it would run nothing.")
            inspect.signature(function).bind("event", "ctx")
            handler = Handler(step, function, skip_stale, timeout)
            if self.handlers.setdefault(step, handler) != handler:
                raise ValueError(f"Two different handlers are named {step}. Give one a `name`.")
            self.subscriptions.append(Subscription(step, source, types, _importing()))
            return function

        return declare

    def lifecycle(self, source: str, object_type: str, transitions: Transitions) -> None:
        """Say which statuses can follow each, to order states that have the same time or none."""
        if any(isinstance(following, str) for following in transitions.values()):
            raise TypeError('Give a list for each status: {"open": ["paid"]}')
        self.lifecycles.setdefault(source, {})[object_type] = transitions

    def of(self, modules: Iterable[str], sources: Iterable[str]) -> "Declarations":
        """Return what these modules declared, in a process that has imported others too."""
        packages = {module.partition(".")[0] for module in modules}
        subscriptions = [s for s in self.subscriptions if s.modules & packages]
        return Declarations(
            {s.step: self.handlers[s.step] for s in subscriptions},
            subscriptions,
            {source: dict(self.lifecycles.get(source, {})) for source in sources if packages},
        )


def _importing() -> frozenset[str]:
    frames = (
        frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>"
    )
    return frozenset(frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames)


DECLARED = Declarations()
handler = DECLARED.handler
lifecycle = DECLARED.lifecycle


class Registry:
    def __init__(self, settings: Settings, declared: Declarations) -> None:
        self.settings = settings
        self.handlers = declared.handlers
        self.subscriptions = declared.subscriptions + [
            Subscription(destination.step, source, tuple(destination.events))
            for destination in settings.destinations.values()
            for source in destination.sources
        ]
        named = [(f"The handler {s.step}", s.source) for s in declared.subscriptions]
        for what, source in named + [("A lifecycle", source) for source in declared.lifecycles]:
            if source not in settings.sources:
                raise UserError(f"{what} is for the source {source!r}, which is not configured.")
        self.orders = {
            name: Order(source.sender, declared.lifecycles.get(name))
            for name, source in settings.sources.items()
        }
        self.steps_for = lru_cache(maxsize=4096)(self._steps_for)

    @classmethod
    def load(cls, settings: Settings) -> "Registry":
        import_handlers(settings)
        return cls(settings, DECLARED if settings.handlers else Declarations())

    def _steps_for(self, source: str, event_type: str) -> frozenset[str]:
        return frozenset(
            subscription.step
            for subscription in self.subscriptions
            if subscription.source == source and matches(event_type, subscription.patterns)
        )


def import_handlers(settings: Settings) -> None:
    """Do it after forking: they may open connections."""
    if settings.handlers and (folder := str(settings.path.parent)) not in sys.path:
        sys.path.insert(0, folder)
    for module in settings.handlers:
        import_module(module)


def matches(event_type: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(event_type, pattern) for pattern in patterns)
