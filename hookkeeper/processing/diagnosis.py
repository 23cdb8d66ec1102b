"""Finds the likely cause of a refusal, for operators. The sender never hears it."""

from collections.abc import Iterator
from dataclasses import replace

from hookkeeper.processing import admission
from hookkeeper.processing.deliveries import Delivery, as_sent, origin
from hookkeeper.providers import Refusal, Request
from hookkeeper.providers.registry import recognize_sender
from hookkeeper.settings import Settings, Source

_LARGEST_STUDIED = 1024 * 1024
"""Each guess costs a pass over the body."""
_SIGNED_BUT_REFUSED = ("freshness", "coverage")
_ALIASES = {"svix": "standard-webhooks"}


def likely_cause(
    settings: Settings, source: Source, delivery: Delivery, refusal: Refusal, now: float
) -> str | None:
    if refusal.gate == "address" and "x-forwarded-for" in delivery.headers:
        return (
            f"It came through a proxy at {delivery.peer}. "
            "If that is yours, receiver.trusted_proxies must include it."
        )
    if refusal.gate == "digest":
        return "Something between the sender and this server changed the body."
    if refusal.gate not in ("header", "signature"):
        return None
    request = as_sent(settings, source, delivery)
    if len(request.body) <= _LARGEST_STUDIED and (
        cause := _other_source(settings, source, request, now)
        or _other_url(source, delivery, request, now)
    ):
        return cause
    if refusal.gate == "header":
        return _other_provider(source, request) or _no_header(source)
    return _other_environment(source, request) or _wrong_secret(source, request)


def _is_signed_for(source: Source, request: Request, now: float) -> bool:
    if source.sender.must_fetch(request):
        return False
    try:
        source.sender.verify(request, now)
    except Refusal as refusal:
        return refusal.gate in _SIGNED_BUT_REFUSED
    return True


def _other_source(settings: Settings, source: Source, request: Request, now: float) -> str | None:
    for other in settings.sources.values():
        if other is not source and _is_signed_for(other, request, now):
            kind = f"{other.environment} " if other.environment != source.environment else ""
            return (
                f"It is signed with the {kind}secret of the source {other.name}. "
                f"The sender should call /hooks/{other.name}, or the secrets are swapped."
            )
    return None


def _other_url(source: Source, delivery: Delivery, request: Request, now: float) -> str | None:
    _, mark, query = request.url.partition("?")
    for url in _usual_urls(delivery, request) if source.sender.signs_url else ():
        if _is_signed_for(source, replace(request, url=url + mark + query), now):
            return f"It is signed for {url}, not {_without_query(request.url)}. Correct public_url."
    return None


def _usual_urls(delivery: Delivery, request: Request) -> Iterator[str]:
    path = _without_query(delivery.target)
    seen = (origin(delivery, believe_forwarded=believe) + path for believe in (True, False))
    for url in dict.fromkeys([_without_query(request.url), *seen]):
        place = url.partition("://")[2].removesuffix("/")
        for scheme in ("https", "http"):
            yield from (f"{scheme}://{place}", f"{scheme}://{place}/")


def _other_provider(source: Source, request: Request) -> str | None:
    name = recognize_sender(request.headers)
    if name is None or _ALIASES.get(name, name) == _ALIASES.get(source.provider, source.provider):
        return None
    return f"It has the headers of {name}, but this source's provider is {source.provider}."


def _no_header(source: Source) -> str:
    return " ".join(source.warnings) or (
        "The sender has no secret set, a proxy drops the header, or it is not from the sender."
    )


def _other_environment(source: Source, request: Request) -> str | None:
    if len(request.body) > _LARGEST_STUDIED:
        return None
    payload = admission.parse(source, request.body, request.headers)
    if isinstance(payload, ValueError):
        return None
    claimed = source.sender.identify(payload, request.headers, request.body).environment
    if claimed in (None, source.environment):
        return None
    return (
        f"It calls itself a {claimed} event, so it is probably signed with the {claimed} secret, "
        f"and this source's environment is {source.environment}."
    )


def _wrong_secret(source: Source, request: Request) -> str:
    cause = "The secret is wrong or was rotated, a proxy changed the body, or it is a forgery."
    if source.sender.signs_url:
        return f"{cause} The URL is signed too: the sender must call {_without_query(request.url)}."
    return cause


def _without_query(url: str) -> str:
    """A query may hold a token."""
    return url.partition("?")[0]
