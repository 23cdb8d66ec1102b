"""Standard Webhooks and Svix: `v1` with a shared secret, `v1a` and `v2a` with Ed25519."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from secrets import token_bytes
from typing import Annotated

from pydantic import Field

from hookkeeper.providers.contract import Environment, Options, Refusal, Reply, Request
from hookkeeper.providers.described import JSON, Described, SenderOptions, header_text
from hookkeeper.providers.keys import Encoding, HmacKey, Key, key_bytes
from hookkeeper.providers.layout import Layout
from hookkeeper.providers.scheme import Scheme, wire_bytes, with_headers


class StandardOptions(SenderOptions):
    endpoint_id: Annotated[str, Field(pattern=r"^[^.]+$")] | None = None
    """What `v2a` signatures call this endpoint."""


class VersionedKey:
    """One secret, and the version of signature that it makes and accepts."""

    def __init__(self, secret: str, endpoint_id: str | None) -> None:
        self._key: Key
        self._endpoint = b""
        if not secret.startswith(("whpk_", "whsk_")):
            shared = key_bytes(secret.removeprefix("whsec_"), "base64")
            self.prefix, self._key = "v1,", HmacKey(shared)
        else:
            self.prefix, (self._key, shared) = "v1a,", _ed25519(secret)
            if endpoint_id:
                self.prefix, self._endpoint = "v2a,", endpoint_id.encode()
                shared += b"." + self._endpoint
        self._challenge_key = HmacKey(HmacKey(shared).sign(b"wev-v1"))

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(self._content(message))

    def signed(self, message: bytes, signatures: Sequence[bytes], encoding: Encoding) -> bool:
        prefix = self.prefix.encode()
        ours = [entry.removeprefix(prefix) for entry in signatures if entry.startswith(prefix)]
        return self._key.signed(self._content(message), ours, encoding)

    def answer(self, challenge: str) -> str:
        proof = self._challenge_key.sign(wire_bytes(challenge))
        return self.prefix + base64.b64encode(proof).decode()

    def _content(self, message: bytes) -> bytes:
        return sha256(self._endpoint + b"." + message).digest() if self._endpoint else message


def _ed25519(secret: str) -> tuple[Key, bytes]:
    """Return the key and its public bytes. Most sources never need these heavy imports."""
    from cryptography.hazmat.primitives.asymmetric import ed25519

    from hookkeeper.providers.public_keys import ED25519, KeyPair

    raw = key_bytes(secret.partition("_")[2], "base64")
    pair = KeyPair(
        ed25519.Ed25519PublicKey.from_public_bytes(raw)
        if secret.startswith("whpk_")
        else ed25519.Ed25519PrivateKey.from_private_bytes(raw[:32]),
        ED25519,
    )
    return pair, pair.public.public_bytes_raw()


def family_scheme(family: str, window: float | None = 300) -> Scheme:
    return Scheme(
        header=f"{family}-signature",
        signed=f"{{header:{family}-id}}.{{timestamp}}.{{body}}",
        encoding="base64",
        separator=" ",
        timestamp_header=f"{family}-timestamp",
        window=window,
    )


class StandardWebhooks(Described):
    title = "Standard Webhooks"
    options_type = StandardOptions
    family = "webhook"
    secret_headers = frozenset({"webhook-signature", "svix-signature"})
    scheme = family_scheme(family)
    layout = Layout(
        event_id=["header:webhook-id|header:svix-id"],
        type=["type|event_type|eventType|event"],
        created_at="timestamp|created_at",
        object="data",
        object_type="data.object",
        object_id="data.id",
        status="data.status",
        updated_at="data.updated_at",
    )

    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        super().__init__(secrets, options, environment)
        self._schemes = {
            name: family_scheme(name, self.scheme.window) for name in ("webhook", "svix")
        }

    def key(self, secret: str) -> VersionedKey:
        return VersionedKey(secret, getattr(self.options, "endpoint_id", None))

    def verify(self, request: Request, now: float) -> int:
        family = self._family(request)
        if "." in request.headers.get(f"{family}-id", ""):
            raise Refusal("header", f"The {family}-id header has a dot, which the format forbids.")
        return self._schemes[family].verify(request, self.keys, now)

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        family, key = self._family(request), self.key(self.secrets[0])
        headers = {
            "content-type": request.headers.get("content-type", JSON),
            f"{family}-id": header_text(event_id).replace(".", "%2E"),
        }
        scheme = replace(self._schemes[family], prefix=key.prefix)
        return scheme.sign(with_headers(request, headers), key, now)

    def probe(self, request: Request) -> Reply | None:
        if challenge := request.headers.get("webhook-challenge"):
            answer = self.key(self.secrets[0]).answer(challenge)
            return Reply(headers=(("webhook-challenge-response", answer),))
        return None

    def new_secret(self) -> str:
        asymmetric = any(secret.startswith(("whpk_", "whsk_")) for secret in self.secrets[:1])
        return ("whsk_" if asymmetric else "whsec_") + base64.b64encode(token_bytes(32)).decode()

    def _family(self, request: Request) -> str:
        """Follows the id, in the layout's order, so that the id we store is the one signed."""
        if request.headers.get("webhook-id"):
            return "webhook"
        return "svix" if request.headers.get("svix-id") else self.family


class Svix(StandardWebhooks):
    title = "Svix"
    family = "svix"
