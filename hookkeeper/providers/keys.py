"""Shared secrets, and the ways in which keys and signatures are written as text."""

import base64
import binascii
import hmac
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

EncodingName = Literal["hex", "hex-upper", "base64", "base64url"]
KeyEncoding = Literal["text", "hex", "base64"]


@dataclass(frozen=True, slots=True)
class Encoding:
    encode: Callable[[bytes], bytes]
    decode: Callable[[bytes], bytes]


ENCODINGS: dict[EncodingName, Encoding] = {
    "hex": Encoding(binascii.hexlify, binascii.unhexlify),
    "hex-upper": Encoding(base64.b16encode, base64.b16decode),
    "base64": Encoding(base64.b64encode, base64.b64decode),
    "base64url": Encoding(
        lambda raw: base64.urlsafe_b64encode(raw).rstrip(b"="),
        lambda text: base64.urlsafe_b64decode(text + b"=="),
    ),
}


class Key(Protocol):
    def sign(self, message: bytes) -> bytes: ...

    def signed(self, message: bytes, signatures: Sequence[bytes], encoding: Encoding) -> bool:
        """Whether any of the encoded signatures is this key's."""


class HmacKey:
    def __init__(self, key: bytes, hash_name: str = "sha256") -> None:
        if not key:
            raise ValueError("The secret is empty.")
        self._keyed = hmac.new(key, digestmod=hash_name)

    def sign(self, message: bytes) -> bytes:
        mac = self._keyed.copy()
        mac.update(message)
        return mac.digest()

    def signed(self, message: bytes, signatures: Sequence[bytes], encoding: Encoding) -> bool:
        expected = encoding.encode(self.sign(message))
        return any(hmac.compare_digest(expected, signature) for signature in signatures)


def key_bytes(secret: str, encoding: KeyEncoding) -> bytes:
    try:
        if encoding == "hex":
            return bytes.fromhex(secret)
        if encoding == "base64":
            bare = secret.rstrip("=")
            return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)
        return secret.encode()
    except ValueError:
        raise ValueError(f"The secret is not valid {encoding}. Copy it again, whole.") from None
