"""What the rest of Hookkeeper needs to know about a sender."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from hookkeeper.providers.decoding import decode_json

Headers = Mapping[str, str]
"""Names are lower case, values Latin-1, and repeats joined by a comma and a space."""

Environment = Literal["live", "test"]
Transitions = Mapping[str, Sequence[str]]
"""For each status, the statuses that can come straight after it."""


@dataclass(slots=True)
class Request:
    method: str
    url: str
    """The public URL that the sender called, with its query exactly as received."""
    headers: Headers
    body: bytes


@dataclass(frozen=True, slots=True)
class Reply:
    status: int = 200
    body: bytes = b""
    content_type: str = "text/plain; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(slots=True)
class Identity:
    """What an event says about itself. Text is as sent: the caller bounds and cleans it."""

    event_id: str | None
    type: str
    created_at: float | None = None
    """Unix seconds, like every time in this package."""
    environment: Environment | None = None
    account: str | None = None
    api_version: str | None = None
    object_type: str | None = None
    object_id: str | None = None
    amount: int | None = None
    """In the currency's ISO 4217 minor units."""
    currency: str | None = None


@dataclass(slots=True)
class Snapshot:
    """The state of one of the provider's objects at one moment."""

    type: str
    id: str
    data: dict[str, Any] | None
    """None when the event only names the object, whose state must then be fetched."""
    status: str | None = None
    at: float | None = None
    version: int | None = None
    created: bool = False
    """Whether this is the object's first state."""
    deleted: bool = False
    account: str | None = None
    url: str | None = None
    """Where the provider says the object can be fetched."""


@dataclass(frozen=True, slots=True)
class Seal:
    """What a signature vouches for, from a sender that leaves the event id outside it.

    A second event with the same digest is a possible replay, unless it has a new topic and
    arrives within `shared_for` seconds of the first.
    """

    digest: bytes
    topic: str = ""
    shared_for: float = 0


@dataclass(frozen=True, slots=True)
class Sample:
    """A made-up event, not yet signed."""

    type: str
    body: bytes
    headers: Headers = field(default_factory=dict)


class Refusal(Exception):
    """A request that is not accepted. The detail is for operators and holds no secret."""

    drifted = False
    """Whether it is authentic and so near its window that a clock is likelier than a replay."""

    def __init__(self, gate: str, detail: str, status: int = 401) -> None:
        super().__init__(detail)
        self.gate = gate
        self.detail = detail
        self.status = status


class Options(BaseModel):
    """The keys of a source's configuration that only its provider understands."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Provider(ABC):
    """One sender's contract, bound to one source's secrets and options."""

    title: ClassVar[str]
    options_type: ClassVar[type[Options]] = Options
    lifecycles: ClassVar[Mapping[str, Transitions]] = {}
    volatile_fields: ClassVar[frozenset[str]] = frozenset()
    """Fields of objects that change although the object does not."""
    fetched_fields: ClassVar[frozenset[str]] = frozenset()
    """If the API gives only some of the fields that webhooks carry, those fields."""

    methods: ClassVar[tuple[str, ...]] = ("POST",)
    """The methods that carry events. `probe` is asked about any method."""

    busy_status: ClassVar[int] = 429
    """What makes the sender try again later."""

    exponents: Mapping[str, int] = {}
    """The decimal places of the currencies in which the sender departs from ISO 4217."""
    signs_url: bool = False
    needed_headers: frozenset[str] = frozenset()
    """Headers that a proxy must pass on."""
    secret_headers: frozenset[str] = frozenset()
    """Headers that hold a signature or a token, whose values are never stored."""

    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        """Raise ValueError, without quoting the secret, if one is not of this sender's form."""
        self.secrets = secrets
        self.options = options
        self.environment = environment

    @abstractmethod
    def verify(self, request: Request, now: float) -> int:
        """Return the index of the secret that signed a fresh request, or raise Refusal."""

    @abstractmethod
    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        """Return the request as the sender would send it, signed with the first secret.

        Raise ValueError if that secret is a public key, or the body cannot carry a signature.
        """

    @abstractmethod
    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        """Never raises, whatever shape the payload has."""

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        """Return the object that the event is about. Never raises."""
        return None

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal | None:
        """Return None if the signature covers the event id. Never raises."""
        return None

    def must_fetch(self, request: Request) -> bool:
        """Whether `verify` would wait on the network, and so must not run on an event loop."""
        return False

    def parse(self, body: bytes, headers: Headers) -> Any:
        """Return one event's payload, or raise ValueError with a reason that quotes none of it."""
        return decode_json(body)

    def split(self, request: Request) -> Sequence[bytes]:
        """Return the body of each event in an authentic request. Never raises."""
        return (request.body,)

    def probe(self, request: Request) -> Reply | None:
        """Answer a request that the sender does not sign, or raise Refusal. It is not stored."""
        return None

    def handshake(self, request: Request, payload: Any, secret: int) -> Reply | None:
        """Answer an authentic request that is not an event. It is not stored."""
        return None

    def acknowledgement(self, request: Request) -> Reply:
        """Return what the sender expects to hear once its events are stored."""
        return _OK

    def new_secret(self) -> str:
        """Return a throwaway secret with which a source like this can both sign and verify."""
        return token_hex(24)

    def sample(self, event_id: str, now: float) -> Sample:
        body = json.dumps({"id": event_id, "type": "sample.created"})
        return Sample("sample.created", body.encode())


_OK = Reply()
