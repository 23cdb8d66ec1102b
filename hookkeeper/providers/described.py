"""The base of senders that are a signature scheme, a layout and little else."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar
from urllib.parse import quote

import msgspec
from pydantic import BeforeValidator, Field

from hookkeeper.providers.contract import (
    Environment,
    Headers,
    Identity,
    Options,
    Provider,
    Reply,
    Request,
    Sample,
    Snapshot,
)
from hookkeeper.providers.keys import HmacKey, Key, key_bytes
from hookkeeper.providers.layout import Layout, header_names
from hookkeeper.providers.samples import sample_of
from hookkeeper.providers.scheme import Scheme, with_headers

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"

Paths = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value),
    Field(min_length=1),
]


class SenderOptions(Options):
    tolerance_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """Replaces the sender's own window."""
    event_id: Paths | None = None
    """Replaces the sender's own id with one made of these fields."""


class Described(Provider):
    options_type: ClassVar[type[Options]] = SenderOptions
    scheme: Scheme
    layout: Layout

    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        super().__init__(secrets, options, environment)
        if isinstance(options, SenderOptions):
            if options.tolerance_seconds:
                if not self.signs_time():
                    raise ValueError(f"{self.title} signs no time, so remove tolerance_seconds.")
                self.scheme = replace(self.scheme, window=options.tolerance_seconds)
            if options.event_id:
                self.layout = replace(self.layout, event_id=options.event_id)
        self.secret_headers |= {self.scheme.header} - {""}
        self.signs_url |= "url" in self.scheme.placeholders
        self.exponents = self.layout.exponents
        named = header_names([*self.layout.event_id, *self.layout.type])
        signing = {self.scheme.header, self.scheme.timestamp_header or ""} - {""}
        self.needed_headers = frozenset(named | signing | self.scheme.signed_headers)
        self.keys = [self.key(secret) for secret in secrets]

    def signs_time(self) -> bool:
        return self.scheme.has_timestamp or self.scheme.window is not None

    def key(self, secret: str) -> Key:
        return HmacKey(key_bytes(secret, "text"))

    def verify(self, request: Request, now: float) -> int:
        return self.scheme.verify(request, self.keys, now)

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        return self.scheme.sign(self.label(request, event_id, event_type), self.keys[0], now)

    def label(self, request: Request, event_id: str, event_type: str) -> Request:
        """Add the headers that carry the event's id and type, where the layout has any."""
        headers = {"content-type": request.headers.get("content-type", JSON)}
        event_name = event_type if len(self.layout.type) == 1 else event_type.partition(".")[0]
        for paths, value in ((self.layout.event_id, event_id), (self.layout.type, event_name)):
            path = paths[0].partition("|")[0]
            if path.startswith("header:"):
                headers[path.removeprefix("header:").lower()] = header_text(value)
        return with_headers(request, headers)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        return self.layout.identify(payload, headers, body)

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        return self.layout.snapshot(payload, headers, self.identify(payload, headers, b""))

    def sample(self, event_id: str, now: float) -> Sample:
        found = sample_of(self.title, event_id, now, self.environment)
        return found or super().sample(event_id, now)


def header_text(text: str) -> str:
    """Escape what a header cannot hold, such as a line break."""
    return quote(text, safe="!\"#$%&'()*+,/:;<=>?@[\\]^`{|}", errors="replace")


def json_reply(value: Any) -> Reply:
    return Reply(body=msgspec.json.encode(value), content_type=JSON)


def echo(challenge: str) -> Reply:
    """The text is the caller's, so no browser may take it for a page."""
    headers = (("x-content-type-options", "nosniff"),)
    return Reply(body=challenge.encode(errors="replace"), headers=headers)
