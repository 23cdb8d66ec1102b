"""Finds a provider by the name that a source's configuration gives."""

from difflib import get_close_matches
from functools import cache
from pkgutil import resolve_name

from hookkeeper.providers.contract import Headers, Provider

ENTRY_POINT_GROUP = "hookkeeper.providers"

# For each name, its class and a header that gives its requests away.
BUILT_IN = {
    "adyen": ("adyen:Adyen", "hmacsignature"),
    "discord": ("discord:Discord", "x-signature-ed25519"),
    "easypost": ("easypost:EasyPost", "x-hmac-signature"),
    "github": ("github:GitHub", "x-github-delivery"),
    "gitlab": ("gitlab:GitLab", "x-gitlab-event"),
    "hmac": ("generic_hmac:GenericHmac", ""),
    "hubspot": ("hubspot:HubSpot", "x-hubspot-signature-v3"),
    "linear": ("linear:Linear", "linear-signature"),
    "mailgun": ("mailgun:Mailgun", ""),
    "meta": ("meta:Meta", "x-hub-signature-256"),
    "paddle": ("paddle:Paddle", "paddle-signature"),
    "paypal": ("paypal:PayPal", "paypal-transmission-sig"),
    "rfc9421": ("rfc9421:MessageSignatures", "signature-input"),
    "sendgrid": ("sendgrid:SendGrid", "x-twilio-email-event-webhook-signature"),
    "shopify": ("shopify:Shopify", "x-shopify-hmac-sha256"),
    "slack": ("slack:Slack", "x-slack-signature"),
    "square": ("square:Square", "x-square-hmacsha256-signature"),
    "standard-webhooks": ("standard_webhooks:StandardWebhooks", "webhook-signature"),
    "stripe": ("stripe:Stripe", "stripe-signature"),
    "svix": ("standard_webhooks:Svix", "svix-signature"),
    "twilio": ("twilio:Twilio", "x-twilio-signature"),
    "twitch": ("twitch:Twitch", "twitch-eventsub-message-signature"),
    "zoom": ("zoom:Zoom", "x-zm-signature"),
}


def recognize_sender(headers: Headers) -> str | None:
    """GitHub and GitLab come before the senders whose signature headers they share."""
    return next((name for name, (_, header) in BUILT_IN.items() if header in headers), None)


def provider_names() -> list[str]:
    return sorted(BUILT_IN.keys() | _installed().keys())


def provider_class(name: str) -> type[Provider]:
    """Raise LookupError, with a message for the operator, if there is no such provider."""
    if name in BUILT_IN:
        target = f"hookkeeper.providers.senders.{BUILT_IN[name][0]}"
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
