"""Where a sender puts an event's id, type, time and object, described as paths.

A path is one that `dig` follows in the payload, or `header:x-event-id`.
Of alternatives joined by `|`, the first with a value is taken.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from typing import Any

from hookkeeper.providers.contract import Environment, Headers, Identity, Seal, Snapshot
from hookkeeper.providers.money import from_decimal, from_minor_units
from hookkeeper.providers.paths import dig
from hookkeeper.providers.times import read_time

UNKNOWN_TYPE = "unknown"
BODY_HASH = "body:sha256"
"""The last resort for an event id, where retries repeat the same bytes."""

_ENVIRONMENTS: dict[str, Environment] = {
    **dict.fromkeys(("true", "live", "production"), "live"),
    **dict.fromkeys(("false", "test", "sandbox"), "test"),
}


@dataclass(frozen=True, kw_only=True)
class Layout:
    event_id: Sequence[str]
    """Joined by colons. Without a value at the first path, the event has no id."""
    type: Sequence[str]
    """Those with a value are joined by dots."""
    created_at: str = ""
    environment: str = ""
    account: str = ""
    api_version: str = ""

    object: str = ""
    """The state of the object that the event is about. The paths below start from the payload."""
    object_type: str = ""
    object_kind: str = ""
    """The type itself, where no path has it. The last resort is `invoice` for `invoice.paid`."""
    object_id: str = ""
    status: str = ""
    updated_at: str = ""
    version: str = ""
    first: tuple[str, ...] = (".created",)
    """Endings of the event types that carry an object's first state."""
    last: tuple[str, ...] = (".deleted",)

    amount: str = ""
    currency: str = ""
    amount_is_decimal: bool = False
    exponents: Mapping[str, int] = field(default_factory=dict)
    """The currencies whose minor units are not those of ISO 4217."""

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = Identity(self._event_id(payload, headers, body), self._type(payload, headers))
        if self.created_at:
            identity.created_at = read_time(finder(self.created_at)(payload, headers))
        if self.environment and (word := text_at(self.environment, payload, headers)):
            identity.environment = _ENVIRONMENTS.get(word.lower())
        if self.account:
            identity.account = text_at(self.account, payload, headers)
        if self.api_version:
            identity.api_version = text_at(self.api_version, payload, headers)
        if self.object_id and (object_id := text_at(self.object_id, payload, headers)):
            identity.object_id = object_id
            identity.object_type = (
                text_at(self.object_type, payload, headers)
                or self.object_kind
                or identity.type.rpartition(".")[0]
                or identity.type
            )
        if self.amount and (amount := finder(self.amount)(payload, headers)) is not None:
            currency = finder(self.currency)(payload, headers)
            identity.amount, identity.currency = (
                from_decimal(amount, currency)
                if self.amount_is_decimal
                else from_minor_units(amount, currency, self.exponents)
            )
        return identity

    def snapshot(self, payload: Any, headers: Headers, identity: Identity) -> Snapshot | None:
        data = finder(self.object)(payload, headers)
        if not (type(data) is dict and identity.object_type and identity.object_id):
            return None
        version = finder(self.version)(payload, headers)
        return Snapshot(
            type=identity.object_type,
            id=identity.object_id,
            data=data,
            status=text_at(self.status, payload, headers),
            at=read_time(finder(self.updated_at)(payload, headers)) or identity.created_at,
            version=version if type(version) is int and 0 <= version < 2**63 else None,
            created=identity.type.endswith(self.first),
            deleted=identity.type.endswith(self.last),
            account=identity.account,
        )

    def _event_id(self, payload: Any, headers: Headers, body: bytes) -> str | None:
        parts = [
            text_at(path, payload, headers) or (body_hash(body) if path.endswith(BODY_HASH) else "")
            for path in self.event_id
        ]
        return ":".join(parts).rstrip(":") if parts[0] else None

    def _type(self, payload: Any, headers: Headers) -> str:
        parts = [text for path in self.type if (text := text_at(path, payload, headers))]
        return ".".join(parts) or UNKNOWN_TYPE


def body_hash(body: bytes) -> str:
    return sha256(body).hexdigest()[:32]


def body_seal(body: bytes) -> Seal:
    return Seal(sha256(body).digest())


def header_names(paths: Sequence[str]) -> set[str]:
    alternatives = "|".join(paths).lower().split("|")
    return {path.removeprefix("header:") for path in alternatives if path.startswith("header:")}


def text_at(path: str, payload: Any, headers: Headers) -> str | None:
    value = finder(path)(payload, headers)
    if type(value) is str:
        return value or None
    return str(value).lower() if isinstance(value, int | float) else None


@cache
def finder(path: str) -> Callable[[Any, Headers], Any]:
    """Return a function that gives the value at a path, or None. The path `.` is the payload."""
    if "|" in path:
        first, rest = map(finder, path.split("|", 1))
        return lambda payload, headers: (
            rest(payload, headers) if (value := first(payload, headers)) in (None, "") else value
        )
    if path.startswith("header:"):
        name = path.removeprefix("header:").lower()
        return lambda payload, headers: headers.get(name)
    if path in ("", BODY_HASH):
        return lambda payload, headers: None
    return lambda payload, headers: dig(payload, path)
