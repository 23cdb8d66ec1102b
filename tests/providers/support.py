"""Every built-in sender, set up so that it can sign what it verifies."""

import json
from dataclasses import replace
from functools import cache

import pytest

from hookkeeper.providers import Refusal, Request, provider_class
from hookkeeper.providers.registry import BUILT_IN

NOW = 1_800_000_000
URL = "https://hooks.example/hooks/source"
SECRET = "whsec_c2FuZGJveC1zZWNyZXQtZm9yLXRlc3Rz"
TIMED_HMAC = {
    "signature_header": "X-Hook-Signature",
    "timestamp_header": "X-Hook-Timestamp",
    "signed": "{timestamp}.{body}",
}
RFC_9421_ALGORITHMS = (
    "ed25519",
    "rsa-pss-sha512",
    "rsa-v1_5-sha256",
    "ecdsa-p256-sha256",
    "ecdsa-p384-sha384",
)
# A name after a colon is another way to set the same provider up.
SENDERS = {name: {} for name in BUILT_IN} | {
    "hmac": TIMED_HMAC,
    "gitlab": {"mode": "signature"},
    **{f"rfc9421:{name}": {"algorithm": name} for name in RFC_9421_ALGORITHMS},
}


def build(name, *secrets, environment="live", **options):
    provider = provider_class(name)
    return provider(secrets, provider.options_type.model_validate(options), environment)


def secret_for(name, number=0):
    return _secret(name, number)


@cache
def _secret(name, number):
    return build(name.partition(":")[0], **SENDERS[name]).new_secret()


@cache
def sender(name, *numbers):
    """Return the sender with the throwaway secrets that have these numbers."""
    secrets = [secret_for(name, number) for number in numbers or [0]]
    return build(name.partition(":")[0], *secrets, **SENDERS[name])


def post(body, headers=(), url=URL, method="POST"):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Request(method, url, {name.lower(): v for name, v in dict(headers).items()}, body)


def delivery(provider, event_id="sample-1", now=NOW, url=URL):
    sample = provider.sample(event_id, now)
    return provider.sign(post(sample.body, sample.headers, url), event_id, sample.type, now)


def identities(provider, request):
    return [
        provider.identify(provider.parse(body, request.headers), request.headers, body)
        for body in provider.split(request)
    ]


def read(provider, body, headers=()):
    """Return the identity and the snapshot of one event."""
    request = post(body, headers)
    payload = provider.parse(request.body, request.headers)
    identity = provider.identify(payload, request.headers, request.body)
    return identity, provider.snapshot(payload, request.headers)


def refusal(provider, request, now=NOW):
    with pytest.raises(Refusal) as refused:
        provider.verify(request, now)
    return refused.value


def changed(request, **headers):
    """Underscores in names are hyphens, and None removes a header."""
    merged = {**request.headers, **{k.replace("_", "-"): v for k, v in headers.items()}}
    return replace(request, headers={k: v for k, v in merged.items() if v is not None})
