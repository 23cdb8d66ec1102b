"""Providers' APIs, for fetching an object and for listing what the provider has.

Every process imports this package with the settings, so the HTTP client is loaded only on use.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from hookkeeper.providers.apis.errors import ApiError, Unavailable
from hookkeeper.providers.apis.options import ApiOptions
from hookkeeper.providers.contract import Provider

if TYPE_CHECKING:
    from hookkeeper.providers.apis.contract import Api as Api

__all__ = ["ApiError", "ApiOptions", "Unavailable", "check", "connect"]

_CLASSES = {
    "github": "github:GitHubApi",
    "paddle": "rest:PaddleApi",
    "paypal": "paypal:PayPalApi",
    "shopify": "shopify:ShopifyApi",
    "square": "rest:SquareApi",
    "stripe": "stripe:StripeApi",
}
OBJECT_TYPES = {
    "paypal": ("capture", "refund", "checkout-order"),
    "shopify": ("order",),
    "stripe": (
        *("charge", "payment_intent", "invoice", "subscription"),
        *("customer", "refund", "dispute", "checkout.session"),
    ),
}
_REQUIRED = {"github": "hook", "paypal": "client_id"}
_PARTICULAR = {"accounts": "stripe", "hook": "github"}
_DESCRIBED = "rest:RestApi"


def check(provider_name: str, options: ApiOptions) -> None:
    """Raise ValueError, naming the key, if the provider's API cannot be used with the options."""
    for key, owner in _PARTICULAR.items():
        if getattr(options, key) and provider_name != owner:
            raise ValueError(f"`api.{key}` is only for the provider {owner}")
    if options.events or options.objects:
        if not _CLASSES.get(provider_name, _DESCRIBED).startswith("rest:"):
            raise ValueError(f"`api.events` and `api.objects` are built in for {provider_name}")
    elif provider_name not in _CLASSES:
        raise ValueError(
            f"`api_key` needs `api.events` or `api.objects` to describe {provider_name}'s lists"
        )
    if (required := _REQUIRED.get(provider_name)) and not getattr(options, required):
        raise ValueError(f"`api_key` needs `api.{required}` for the provider {provider_name}")
    if (options.hook or "").endswith("app/hook") and not options.client_id:
        raise ValueError("an app's hook needs `api.client_id`")


def check_use(
    provider_name: str,
    options: ApiOptions,
    api_base: str | None,
    objects: Sequence[str],
    tables: Sequence[str],
) -> None:
    """Raise ValueError if the API has no address, or lacks the types that are to be compared."""
    if not api_base and (provider_name == "shopify" or provider_name not in _CLASSES):
        raise ValueError(f"`api_key` needs `api_base` for the provider {provider_name}")
    fetched = OBJECT_TYPES.get(provider_name) or tuple(options.objects)
    listed = () if provider_name == "paypal" else fetched
    for key, asked, choices in (("objects", objects, fetched), ("tables", tables, listed)):
        if unknown := [type for type in asked if type not in choices]:
            raise ValueError(
                f"`reconcile.{key}` cannot compare {unknown[0]!r}. "
                f"The choices are: {', '.join(choices) or 'none'}"
            )


def connect(
    provider_name: str, provider: Provider, api_key: str, api_base: str | None, options: ApiOptions
) -> "Api":
    """Make no request yet. Raise ValueError if a key is missing."""
    check(provider_name, options)
    module, name = _CLASSES.get(provider_name, _DESCRIBED).split(":")
    api: Api = getattr(import_module(f"{__name__}.{module}"), name)(
        provider, api_key, api_base, options
    )
    return api
