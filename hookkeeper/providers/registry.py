"""Finds a provider by the name that a source's configuration gives."""

from difflib import get_close_matches
from functools import cache
from pkgutil import resolve_name

from hookkeeper.providers.contract import Provider

ENTRY_POINT_GROUP = "hookkeeper.providers"

BUILT_IN = {
    "github": "github:GitHub",
    "slack": "slack:Slack",
    "standard-webhooks": "standard_webhooks:StandardWebhooks",
    "stripe": "stripe:Stripe",
    "svix": "standard_webhooks:Svix",
}


def provider_names() -> list[str]:
    return sorted(BUILT_IN.keys() | _installed().keys())


def provider_class(name: str) -> type[Provider]:
    """Raise LookupError, with a message for the operator, if there is no such provider."""
    if name in BUILT_IN:
        target = f"hookkeeper.providers.senders.{BUILT_IN[name]}"
    elif name in _installed():
        target = _installed()[name]
    else:
        names = provider_names()
        close = get_close_matches(name.lower(), names, n=1)
        hint = f'Did you mean "{close[0]}"?' if close else f"Choose one of: {', '.join(names)}."
        raise LookupError(f'There is no provider "{name}". {hint}')
    try:
        found = resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise LookupError(f'The provider "{name}" could not be loaded: {error}.') from error
    if not (isinstance(found, type) and issubclass(found, Provider)):
        raise LookupError(f'The provider "{name}" ({target}) is not a subclass of Provider.')
    return found


@cache
def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
