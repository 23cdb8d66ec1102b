"""Any sender that puts an HMAC in a header, set up by configuration alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from hookkeeper.providers.configured import Configured, LayoutOptions
from hookkeeper.providers.contract import Environment, Headers, Options, Request, Seal
from hookkeeper.providers.keys import EncodingName, HmacKey, Key, KeyEncoding, key_bytes
from hookkeeper.providers.layout import body_seal, header_names
from hookkeeper.providers.scheme import Scheme, wire_bytes, with_headers
from hookkeeper.providers.times import TimeFormat

HeaderName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9_.-]+$")]
Text = Annotated[str, Field(min_length=1)]


class HmacOptions(LayoutOptions):
    signature_header: HeaderName
    signed: str = "{body}"
    hash: Literal["sha1", "sha256", "sha384", "sha512"] = "sha256"
    encoding: EncodingName = "hex"
    prefix: str = ""
    separator: Text | None = None
    secret_encoding: KeyEncoding = "text"
    timestamp_header: HeaderName | None = None
    timestamp_prefix: Text | None = None
    timestamp_format: TimeFormat = "seconds"

    def scheme(self) -> Scheme:
        return Scheme(
            header=self.signature_header,
            signed=self.signed,
            encoding=self.encoding,
            prefix=self.prefix,
            separator=self.separator,
            timestamp_header=self.timestamp_header,
            timestamp_prefix=self.timestamp_prefix,
            timestamp_format=self.timestamp_format,
            window=300,
        )

    @model_validator(mode="after")
    def _protects_what_it_relies_on(self) -> Self:
        scheme = self.scheme()
        for name in scheme.placeholders:
            if name not in ("body", "timestamp", "method", "url") and not name.startswith(
                "header:"
            ):
                known = "{body}, {timestamp}, {method}, {url} and {header:NAME}"
                raise ValueError(f"signed has {{{name}}}, but only {known} are known")
        if "body" not in scheme.placeholders:
            raise ValueError("signed must include {body}, or anyone could change the event")
        if scheme.has_timestamp != ("timestamp" in scheme.placeholders):
            raise ValueError(
                "{timestamp} in signed goes together with timestamp_header or timestamp_prefix"
            )
        if self.timestamp_header and self.timestamp_prefix:
            raise ValueError("give timestamp_header or timestamp_prefix, not both")
        if self.timestamp_prefix and not self.separator:
            raise ValueError("timestamp_prefix needs the separator that parts the header's entries")
        if self.tolerance_seconds and not scheme.has_timestamp:
            raise ValueError("tolerance_seconds needs a {timestamp} in signed")
        return self


class GenericHmac(Configured):
    title = "HMAC"
    options_type = HmacOptions
    options: HmacOptions

    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        assert isinstance(options, HmacOptions)
        self.scheme = options.scheme()
        super().__init__(secrets, options, environment)

    def key(self, secret: str) -> Key:
        return HmacKey(key_bytes(secret, self.options.secret_encoding), self.options.hash)

    def label(self, request: Request, event_id: str, event_type: str) -> Request:
        """A signed header that we know nothing about still needs a value."""
        absent = self.scheme.signed_headers - request.headers.keys()
        request = with_headers(request, dict.fromkeys(absent, "hookkeeper"))
        return super().label(request, event_id, event_type)

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal | None:
        """A signed time is part of the seal, so that equal events sent at other times pass."""
        if not self._id_is_unsigned:
            return None
        return body_seal(wire_bytes(self.scheme.timestamp(headers)) + body)

    @cached_property
    def _id_is_unsigned(self) -> bool:
        return not header_names(self.layout.event_id) <= self.scheme.signed_headers
