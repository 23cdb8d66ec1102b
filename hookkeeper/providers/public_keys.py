"""Keys of senders that sign with a private key. Only those senders import this module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

from hookkeeper.providers.keys import Encoding, key_bytes

MAX_SIGNATURES = 4
"""Each one costs a pass over the body, and a rotation needs only two."""


@dataclass(frozen=True)
class Algorithm:
    name: str
    fits: Callable[[Any], bool]
    arguments: tuple[Any, ...]
    generate: Callable[[], Any]
    integer_size: int = 0
    """Set where an ECDSA signature is its two integers side by side, not DER."""


ED25519 = Algorithm(
    "Ed25519",
    lambda key: isinstance(key, ed25519.Ed25519PublicKey),
    (),
    ed25519.Ed25519PrivateKey.generate,
)
ECDSA_P256 = Algorithm(
    "ECDSA P-256",
    lambda key: isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == "secp256r1",
    (ec.ECDSA(hashes.SHA256()),),
    lambda: ec.generate_private_key(ec.SECP256R1()),
)
RSA_SHA256 = Algorithm(
    "RSA",
    lambda key: isinstance(key, rsa.RSAPublicKey),
    (padding.PKCS1v15(), hashes.SHA256()),
    lambda: rsa.generate_private_key(65537, 2048),
)
RSA_PSS_SHA512 = replace(
    RSA_SHA256, arguments=(padding.PSS(padding.MGF1(hashes.SHA512()), 64), hashes.SHA512())
)
ECDSA_P256_RAW = replace(ECDSA_P256, integer_size=32)
ECDSA_P384_RAW = Algorithm(
    "ECDSA P-384",
    lambda key: isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == "secp384r1",
    (ec.ECDSA(hashes.SHA384()),),
    lambda: ec.generate_private_key(ec.SECP384R1()),
    integer_size=48,
)


class KeyPair:
    """A sender's public key, or a private key of our own that can also sign."""

    def __init__(self, key: Any, algorithm: Algorithm) -> None:
        self.private = key if hasattr(key, "private_bytes") else None
        self.public = key.public_key() if self.private else key
        self._algorithm = algorithm
        if not algorithm.fits(self.public):
            raise ValueError(f"The key is not an {algorithm.name} key.")

    def sign(self, message: bytes) -> bytes:
        if self.private is None:
            raise ValueError("A public key cannot sign: only the sender has the private key.")
        signature = bytes(self.private.sign(message, *self._algorithm.arguments))
        if size := self._algorithm.integer_size:
            return b"".join(part.to_bytes(size) for part in utils.decode_dss_signature(signature))
        return signature

    def signed(self, message: bytes, signatures: Sequence[bytes], encoding: Encoding) -> bool:
        for signature in signatures[:MAX_SIGNATURES]:
            try:
                raw = encoding.decode(signature)
                self.public.verify(self._as_der(raw), message, *self._algorithm.arguments)
            except (ValueError, InvalidSignature):
                continue
            if encoding.encode(raw) == signature:
                return True
        return False

    def _as_der(self, raw: bytes) -> bytes:
        if not (size := self._algorithm.integer_size):
            return raw
        if len(raw) != 2 * size:
            raise InvalidSignature
        return utils.encode_dss_signature(int.from_bytes(raw[:size]), int.from_bytes(raw[size:]))


def _der_key(secret: str) -> Any:
    return serialization.load_der_public_key(key_bytes(secret, "base64"))


def load_key(secret: str, load_bare: Callable[[str], Any] = _der_key) -> Any:
    """Read a PEM key, public or private, or else the sender's own form of public key."""
    try:
        if "PRIVATE KEY-----" in secret:
            return serialization.load_pem_private_key(secret.encode(), password=None)
        if "PUBLIC KEY-----" in secret:
            return serialization.load_pem_public_key(secret.encode())
        return load_bare(secret)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("The secret is not the sender's public key. Copy it again.") from None


def new_private_pem(algorithm: Algorithm) -> str:
    key = algorithm.generate()
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return str(key.private_bytes(encoding, form, serialization.NoEncryption()).decode())
