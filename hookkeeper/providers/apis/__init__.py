"""Providers' APIs, for fetching an object and for listing what the provider has.

Every process imports this package with the settings, so the HTTP client is loaded only on use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from hookkeeper.providers.apis.errors import ApiError, Unavailable
from hookkeeper.providers.apis.options import ApiOptions
from hookkeeper.providers.contract import Provider

if TYPE_CHECKING:
    from hookkeeper.providers.apis.contract import Api as Api

__all__ = ["ApiError", "ApiOptions", "Unavailable", "check", "connect"]

_CLASSES = {
    "stripe": "stripe:StripeApi",
}
_REQUIRED = {"github": "hook", "paypal": "client_id"}
_PARTICULAR = {"accounts": "stripe", "hook": "github", "client_id": "paypal"}


def check(provider_name: str, options: ApiOptions) -> None:
    """Raise ValueError, naming the key, if the provider's API cannot be used with the options."""
    for key, owner in _PARTICULAR.items():
        if getattr(options, key) and provider_name != owner:
            raise ValueError(f"`api.{key}` is only for the provider {owner}")
    if _is_described(options):
        return
    if provider_name not in _CLASSES:
        raise ValueError(
            f"`api_key` needs `api.events` or `api.objects` to describe {provider_name}'s lists"
        )
    if (required := _REQUIRED.get(provider_name)) and not getattr(options, required):
        raise ValueError(f"`api_key` needs `api.{required}` for the provider {provider_name}")


def connect(
    provider_name: str, provider: Provider, api_key: str, api_base: str | None, options: ApiOptions
) -> "Api":
    """Make no request yet. Raise ValueError if a key is missing."""
    check(provider_name, options)
    module, name = _CLASSES[provider_name].split(":")
    api: Api = getattr(import_module(f"{__name__}.{module}"), name)(
        provider, api_key, api_base, options
    )
    return api


def _is_described(options: ApiOptions) -> bool:
    return bool(options.events or options.objects)
