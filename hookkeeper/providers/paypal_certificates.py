"""Fetches, validates and remembers the certificates that PayPal signs with.

A request names its own certificate's URL, so nothing is fetched from anywhere but PayPal.
"""

import re
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import certifi
import httpx
from cryptography import x509
from cryptography.x509 import verification

from hookkeeper.providers.contract import Environment, Refusal
from hookkeeper.providers.public_keys import RSA_SHA256, KeyPair

MAX_BYTES = 64 * 1024
MAX_SECONDS = 5
MAX_REMEMBERED = 32


@dataclass(frozen=True, slots=True)
class _Certificate:
    key: KeyPair
    valid_from: float
    valid_until: float


class Certificates:
    def __init__(
        self,
        environment: Environment,
        transport: httpx.BaseTransport | None = None,
        roots: Path | None = None,
    ) -> None:
        self.domain = "paypal.com" if environment == "live" else "sandbox.paypal.com"
        host = rf"api(?:-m)?\.{re.escape(self.domain)}"
        self._allowed = re.compile(rf"https://{host}/v1/notifications/certs/[A-Za-z0-9_-]{{1,100}}")
        self._transport = transport
        self._roots = roots or Path(certifi.where())
        self._known: dict[str, _Certificate] = {}
        self._one_at_a_time = threading.Lock()

    def must_fetch(self, url: str) -> bool:
        return url not in self._known and self._allowed.fullmatch(url) is not None

    def key(self, url: str, now: float) -> KeyPair:
        certificate = self._known.get(url) or self._learn(url, now)
        if not certificate.valid_from <= now <= certificate.valid_until:
            self._known.pop(url, None)
            raise Refusal("certificate", "PayPal's certificate is outside its dates.")
        return certificate.key

    def _learn(self, url: str, now: float) -> _Certificate:
        if not self._allowed.fullmatch(url):
            detail = f"The certificate's URL is not one of PayPal's at api.{self.domain}."
            raise Refusal("certificate", f"{detail} Live and sandbox have different hosts.")
        with self._one_at_a_time:
            certificate = self._known.get(url) or self._validate(self._fetch(url), now)
            newest = list(self._known.items())[1 - MAX_REMEMBERED :]
            self._known = dict([*newest, (url, certificate)])
            return certificate

    def _fetch(self, url: str) -> bytes:
        deadline, pem = time.monotonic() + MAX_SECONDS, b""
        try:
            with (
                httpx.Client(transport=self._transport, timeout=MAX_SECONDS) as client,
                client.stream("GET", url, headers={"accept-encoding": "identity"}) as response,
            ):
                if response.status_code == 404:
                    raise Refusal("certificate", "PayPal has no certificate at the request's URL.")
                if response.status_code != 200:
                    raise _unavailable(f"it answered {response.status_code}")
                for chunk in response.iter_bytes():
                    pem += chunk
                    if len(pem) > MAX_BYTES or time.monotonic() > deadline:
                        raise _unavailable("the answer was too long or too slow")
        except httpx.HTTPError as error:
            raise _unavailable(type(error).__name__) from None
        return pem

    def _validate(self, pem: bytes, now: float) -> _Certificate:
        name = f"messageverificationcerts.{self.domain}"
        store = _trust_store(self._roots)
        policy = verification.PolicyBuilder().store(store).time(datetime.fromtimestamp(now, UTC))
        try:
            leaf, *intermediates = x509.load_pem_x509_certificates(pem)
            policy.build_server_verifier(x509.DNSName(name)).verify(leaf, intermediates)
            key = KeyPair(leaf.public_key(), RSA_SHA256)
        except (ValueError, verification.VerificationError):
            detail = f"The certificate is not a current, trusted one for {name}."
            raise Refusal("certificate", detail) from None
        dates = leaf.not_valid_before_utc.timestamp(), leaf.not_valid_after_utc.timestamp()
        return _Certificate(key, *dates)


@cache
def _trust_store(path: Path) -> verification.Store:
    """Some old roots have a serial number of zero, which cryptography is ceasing to accept."""
    roots = []
    for pem in re.findall(rb"(?s)-----BEGIN CERT.*?-----END CERTIFICATE-----", path.read_bytes()):
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            roots.append(x509.load_pem_x509_certificate(pem))
    return verification.Store(roots)


def _unavailable(reason: str) -> Refusal:
    return Refusal("certificate", f"PayPal's certificate could not be fetched: {reason}.", 503)
