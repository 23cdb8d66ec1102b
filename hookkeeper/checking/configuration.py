"""Looks for what is valid in a configuration, but unwise."""

from collections.abc import Iterator

from hookkeeper.checking.findings import Finding
from hookkeeper.settings import Settings, Source

_SHORT_SECRET = 16


def run(settings: Settings) -> Iterator[Finding]:
    if settings.sources:
        yield Finding("ok", "configuration", f"{settings.path} is valid.")
    else:
        yield Finding("FAIL", "configuration", "It has no source.")
    for source in settings.sources.values():
        yield from _source(settings, source)
    owners = {settings.alerts.owner, *(source.owner for source in settings.sources.values())}
    for owner in sorted(settings.alerts.owners.keys() - owners):
        detail = "No source has this owner, so only failure groups assigned to it are sent there."
        yield Finding("warn", f"alerts.owners.{owner}", detail)


def _source(settings: Settings, source: Source) -> Iterator[Finding]:
    subject, secrets = f"secrets of {source.name}", source.secrets
    if source.provider == "stripe" and not all(s.startswith("whsec_") for s in secrets):
        yield Finding("FAIL", subject, "Stripe's signing secrets start with whsec_.")
    elif source.provider != "paypal" and min(map(len, secrets)) < _SHORT_SECRET:
        yield Finding("warn", subject, f"One is under {_SHORT_SECRET} characters, and guessable.")
    else:
        yield Finding("ok", subject, f"{len(secrets)} usable, with surrounding whitespace trimmed.")
    warnings = list(source.warnings)
    warnings += [
        f"It shares a secret with {other.name}, so each accepts the other's deliveries."
        for other in settings.sources.values()
        if other.environment != source.environment and set(other.secrets) & set(secrets)
    ]
    if source.provider == "gitlab" and not secrets[0].startswith("whsec_"):
        warnings.append("A secret token does not protect the body. Prefer a signing token.")
    if source.sender.signs_url and not (settings.public_url or source.public_url):
        warnings.append(f"{source.sender.title} signs the URL. Behind a proxy, set public_url.")
    if not source.api_key and {"api", "api_base", "reconcile"} & source.model_fields_set:
        warnings.append("It has settings for reconciliation, which is off without an api_key.")
    for warning in warnings:
        yield Finding("warn", f"source {source.name}", warning)
