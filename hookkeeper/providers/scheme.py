"""A signature in a header, described as data: what is signed, how it is written, for how long."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hookkeeper.providers.contract import Headers, Refusal, Request
from hookkeeper.providers.keys import ENCODINGS, EncodingName, Key
from hookkeeper.providers.times import TimeFormat, read_signed_time, write_time

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True, kw_only=True)
class Scheme:
    header: str
    signed: str = "{body}"
    """Text around {body}, {timestamp}, {method}, {url} and {header:NAME}."""
    encoding: EncodingName = "hex"
    prefix: str = ""
    """What comes before a signature. Entries with any other prefix are skipped."""
    separator: str | None = None
    """What parts the entries of a header that has several."""
    timestamp_header: str | None = None
    timestamp_prefix: str | None = None
    """What comes before the time, where that is an entry of the signature header."""
    timestamp_format: TimeFormat = "seconds"
    window: float | None = None
    """How many seconds the time may be from ours, either way. None leaves age to deduplication."""

    @cached_property
    def placeholders(self) -> list[str]:
        return [name.lower() for name in self._pieces[1::2]]

    @cached_property
    def signed_headers(self) -> set[str]:
        return {name.partition(":")[2] for name in self.placeholders if name.startswith("header:")}

    @cached_property
    def has_timestamp(self) -> bool:
        return bool(self.timestamp_header or self.timestamp_prefix)

    def verify(self, request: Request, keys: Sequence[Key], now: float) -> int:
        """The signature is judged first, so that a wrong clock is told from a wrong secret."""
        signatures, timestamp = self._read(request.headers)
        message = self.message(request, timestamp)
        index = signer(keys, message, signatures, self.encoding)
        if self.has_timestamp:
            check_time(timestamp, self.timestamp_format, self.window, now)
        return index

    def sign(self, request: Request, key: Key, now: float) -> Request:
        timestamp = write_time(now, self.timestamp_format)
        if self.timestamp_header:
            request = with_headers(request, {self.timestamp_header: timestamp})
        signature = ENCODINGS[self.encoding].encode(key.sign(self.message(request, timestamp)))
        value = self.prefix + signature.decode()
        if self.timestamp_prefix:
            value = f"{self.timestamp_prefix}{timestamp}{self.separator}{value}"
        return with_headers(request, {self.header: value})

    def message(self, request: Request, timestamp: str) -> bytes:
        parts = self._literals.copy()
        for position, name in enumerate(self.placeholders):
            if name == "body":
                part = request.body
            elif name == "timestamp":
                part = wire_bytes(timestamp)
            elif name.startswith("header:"):
                part = wire_bytes(required_header(request.headers, name.removeprefix("header:")))
            else:
                part = wire_bytes(request.url if name == "url" else request.method)
            parts[2 * position + 1] = part
        return b"".join(parts)

    def timestamp(self, headers: Headers) -> str:
        try:
            return self._read(headers)[1]
        except Refusal:
            return ""

    def _read(self, headers: Headers) -> tuple[list[bytes], str]:
        value = required_header(headers, self.header)
        entries = value.split(self.separator) if self.separator else [value]
        signatures, times = [], []
        for entry in map(str.strip, entries):
            if self.timestamp_prefix and entry.startswith(self.timestamp_prefix):
                times.append(entry.removeprefix(self.timestamp_prefix))
            elif entry.startswith(self.prefix):
                signatures.append(wire_bytes(entry.removeprefix(self.prefix)))
        if not signatures:
            raise Refusal("header", f'The {self.header} header has no "{self.prefix}" signature.')
        if self.timestamp_header:
            return signatures, required_header(headers, self.timestamp_header)
        if self.timestamp_prefix and len(times) != 1:
            detail = f'The {self.header} header must have one "{self.timestamp_prefix}" time.'
            raise Refusal("header", detail)
        return signatures, "".join(times)

    @cached_property
    def _pieces(self) -> list[str]:
        return _PLACEHOLDER.split(self.signed)

    @cached_property
    def _literals(self) -> list[bytes]:
        return [piece.encode() for piece in self._pieces]


def signer(
    keys: Sequence[Key], message: bytes, signatures: Sequence[bytes], encoding: EncodingName
) -> int:
    """Return the index of the first key that made any of the signatures."""
    for index, key in enumerate(keys):
        if key.signed(message, signatures, ENCODINGS[encoding]):
            return index
    raise mismatch()


def mismatch() -> Refusal:
    return Refusal("signature", "The signature matches none of this source's secrets.")


def check_time(text: str, form: TimeFormat, window: float | None, now: float) -> None:
    at = read_signed_time(text, form)
    if at is None:
        wanted = "RFC 3339" if form == "rfc3339" else f"Unix {form}"
        raise Refusal("freshness", f"The signature is right, but its time is not in {wanted}.")
    check_fresh(at, window, now)


def check_fresh(at: float, window: float | None, now: float) -> None:
    # Senders round their time down to the second, so ours is cut to whole seconds too.
    if window is None or abs(age := int(now - at)) <= window:
        return
    cause = (
        "behind this server's clock. It was delayed or sent again, or our clock is fast"
        if age > 0
        else "ahead of this server's clock. Our clock is slow, or the sender's is fast"
    )
    detail = f"The signature is right, but its time is {abs(age)} seconds {cause}."
    refusal = Refusal("freshness", f"{detail} The limit is {window:g} seconds.")
    refusal.drifted = abs(age) <= 2 * window
    raise refusal


def check_small_enough_to_decode(body: bytes, mebibytes: int) -> None:
    """For senders whose bodies must be decoded before they can be verified."""
    if len(body) > mebibytes * 2**20:
        raise Refusal("size", f"The body is over this sender's limit of {mebibytes} MiB.", 413)


def required_header(headers: Headers, name: str) -> str:
    if value := headers.get(name):
        return value
    raise Refusal("header", f"The {name} header is missing.")


def with_headers(request: Request, headers: Headers) -> Request:
    return replace(request, headers={**request.headers, **headers})


def wire_bytes(text: str) -> bytes:
    """Return the bytes that a header value or a URL arrived as."""
    return text.encode("latin-1", "backslashreplace")
