"""HTTP Message Signatures (RFC 9421), with the body protected by Content-Digest (RFC 9530)."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Literal

from hookkeeper.providers import public_keys
from hookkeeper.providers.configured import Configured, LayoutOptions
from hookkeeper.providers.contract import Environment, Options, Refusal, Request
from hookkeeper.providers.keys import HmacKey, Key, KeyEncoding, key_bytes
from hookkeeper.providers.layout import header_names
from hookkeeper.providers.scheme import Scheme, check_fresh, required_header, signer, with_headers
from hookkeeper.providers.signature_base import SignatureInput, read_byte_members, read_inputs

_ALGORITHMS = {
    "ed25519": public_keys.ED25519,
    "rsa-pss-sha512": public_keys.RSA_PSS_SHA512,
    "rsa-v1_5-sha256": public_keys.RSA_SHA256,
    "ecdsa-p256-sha256": public_keys.ECDSA_P256_RAW,
    "ecdsa-p384-sha384": public_keys.ECDSA_P384_RAW,
}
_DIGESTS = {"sha-256": hashlib.sha256, "sha-512": hashlib.sha512}


class MessageSignatureOptions(LayoutOptions):
    algorithm: Literal[
        "hmac-sha256",
        "ed25519",
        "rsa-pss-sha512",
        "rsa-v1_5-sha256",
        "ecdsa-p256-sha256",
        "ecdsa-p384-sha384",
    ] = "hmac-sha256"
    secret_encoding: KeyEncoding = "text"
    require: tuple[str, ...] = ("@method", "@target-uri")
    """What a signature must cover besides content-digest and the headers with the id and type."""


class MessageSignatures(Configured):
    title = "HTTP Message Signatures"
    options_type = MessageSignatureOptions
    options: MessageSignatureOptions
    signs_url = True
    scheme = Scheme(header="signature", window=300)

    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        super().__init__(secrets, options, environment)
        named = sorted(header_names([*self.layout.event_id, *self.layout.type]))
        required = (*self.options.require, "content-digest", *named)
        self._required = tuple(dict.fromkeys(f'"{name.lower()}"' for name in required))

    def key(self, secret: str) -> Key:
        if algorithm := _ALGORITHMS.get(self.options.algorithm):
            return public_keys.KeyPair(public_keys.load_key(secret), algorithm)
        if "-----BEGIN" in secret:
            raise ValueError("The secret is a PEM key, so set algorithm to the one that it is for.")
        return HmacKey(key_bytes(secret, self.options.secret_encoding))

    def new_secret(self) -> str:
        algorithm = _ALGORITHMS.get(self.options.algorithm)
        return public_keys.new_private_pem(algorithm) if algorithm else super().new_secret()

    def verify(self, request: Request, now: float) -> int:
        """One good signature is enough: a proxy may have added its own."""
        inputs = read_inputs(required_header(request.headers, "signature-input"))
        signatures = read_byte_members(required_header(request.headers, "signature"))
        refusals = []
        for claim in inputs[: public_keys.MAX_SIGNATURES]:
            try:
                return self._verify_one(request, claim, signatures.get(claim.label, ""), now)
            except Refusal as refusal:
                refusals.append(refusal)
        raise next((r for r in refusals if r.gate != "signature"), refusals[0])

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        digest = base64.b64encode(hashlib.sha256(request.body).digest()).decode()
        request = self.label(request, event_id, event_type)
        request = with_headers(request, {"content-digest": f"sha-256=:{digest}:"})
        parameters = {
            "created": str(int(now)),
            "keyid": '"hookkeeper"',
            "alg": f'"{self.options.algorithm}"',
        }
        claim = SignatureInput("sig", self._required, parameters)
        try:
            signature = base64.b64encode(self.keys[0].sign(claim.base(request))).decode()
        except Refusal as refusal:
            raise ValueError(refusal.detail) from None
        headers = {"signature-input": f"sig={claim}", "signature": f"sig=:{signature}:"}
        return with_headers(request, headers)

    def _verify_one(
        self, request: Request, claim: SignatureInput, signature: str, now: float
    ) -> int:
        index = signer(self.keys, claim.base(request), [signature.encode()], "base64")
        algorithm = f'"{self.options.algorithm}"'
        if claim.parameters.get("alg", algorithm) != algorithm:
            raise Refusal("signature", f"The signature names an algorithm other than {algorithm}.")
        covered = set(claim.components)
        if {'"@authority"', '"@path"'} <= covered:
            covered.add('"@target-uri"')
        if missing := [name for name in self._required if name not in covered]:
            raise Refusal(
                "coverage", f"The signature is right, but leaves out {', '.join(missing)}."
            )
        _check_digest(request)
        created, expires = (_seconds(claim.parameters.get(k)) for k in ("created", "expires"))
        if created is None:
            raise Refusal("freshness", "The signature is right, but has no created time.")
        check_fresh(created, self.scheme.window, now)
        if expires is not None and int(now) > expires:
            detail = f"The signature is right, but expired {int(now) - expires} seconds ago."
            raise Refusal("freshness", detail)
        return index


def _seconds(text: str | None) -> int | None:
    return int(text) if text and len(text) <= 15 and text.isdecimal() else None


def _check_digest(request: Request) -> None:
    claimed = read_byte_members(request.headers["content-digest"])
    known = claimed.keys() & _DIGESTS.keys()
    if not known:
        raise Refusal("digest", "The content-digest header has no sha-256 or sha-512.")
    for name in known:
        if base64.b64encode(_DIGESTS[name](request.body).digest()).decode() != claimed[name]:
            raise Refusal("digest", "The signature is right, but content-digest is not the body's.")
