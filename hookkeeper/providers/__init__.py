"""Each sender's contract: how it signs, names and lists its events."""

from hookkeeper.providers.contract import (
    Environment,
    Headers,
    Identity,
    Options,
    Provider,
    Refusal,
    Reply,
    Request,
    Sample,
    Seal,
    Snapshot,
    Transitions,
)
from hookkeeper.providers.registry import provider_class, provider_names

__all__ = [
    "Environment",
    "Headers",
    "Identity",
    "Options",
    "Provider",
    "Refusal",
    "Reply",
    "Request",
    "Sample",
    "Seal",
    "Snapshot",
    "Transitions",
    "provider_class",
    "provider_names",
]
