"""PayPal's certificates, from a certificate authority of our own over a stand-in transport."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import cache
from threading import Event

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hookkeeper import clock
from hookkeeper.providers.paypal_certificates import Certificates
from hookkeeper.receiver.asgi import Front
from tests.providers.support import (
    NOW,
    SECRET,
    build,
    changed,
    delivery,
    refusal,
    secret_for,
    sender,
)

NAME = "messageverificationcerts.paypal.com"
CERTIFICATE_URL = "https://api.paypal.com/v1/notifications/certs/CERT-360caa42-fca2a594"
WEBHOOK_ID, _, PRIVATE_PEM = secret_for("paypal").partition("\n")


def issue(name, key, issuer=None, days=(-1, 30)):
    """`issuer` is a certificate and its key. A name with a dot in it is a server's."""
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    start, end = (datetime.fromtimestamp(NOW, UTC) + timedelta(day) for day in days)
    builder = x509.CertificateBuilder(
        issuer_name, subject, key.public_key(), x509.random_serial_number(), start, end
    ).add_extension(
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False
    )
    if "." in name:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    else:
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        builder = builder.add_extension(x509.KeyUsage(*[False] * 5, True, True, False, False), True)
    return builder.sign(issuer_key, hashes.SHA256()), key


@cache
def authority(name):
    return issue(name, ec.generate_private_key(ec.SECP256R1()), days=(-400, 400))


def pem(*issued):
    return b"".join(c.public_bytes(serialization.Encoding.PEM) for c, _ in issued)


def chain(name=NAME, root="Trusted", days=(-1, 30)):
    middle = issue("Middle", ec.generate_private_key(ec.SECP256R1()), authority(root), (-400, 400))
    key = serialization.load_pem_private_key(PRIVATE_PEM.encode(), None)
    return pem(issue(name, key, middle, days), middle)


@pytest.fixture
def paypal(tmp_path):
    """Returns a live source whose fetches get the given answer, and the URLs that it fetched."""

    def answering(answer, roots=tmp_path / "roots.pem"):
        def respond(request):
            fetched.append(str(request.url))
            if isinstance(answer, Exception):
                raise answer
            return httpx.Response(200, content=answer) if isinstance(answer, bytes) else answer

        fetched, provider = [], build("paypal", WEBHOOK_ID)
        provider.certificates = Certificates("live", httpx.MockTransport(respond), roots)
        return provider, fetched

    (tmp_path / "roots.pem").write_bytes(pem(authority("Trusted")))
    return answering


def signed(url=CERTIFICATE_URL):
    return changed(delivery(sender("paypal")), paypal_cert_url=url)


def test_a_valid_certificate_is_fetched_once_and_used_until_it_expires(paypal):
    provider, fetched = paypal(chain())

    assert provider.must_fetch(signed())
    assert [provider.verify(signed(), NOW) for _ in range(3)] == [0, 0, 0]
    assert fetched == [CERTIFICATE_URL]
    assert not provider.must_fetch(signed())
    assert refusal(provider, signed(), NOW + 31 * 86400).gate == "certificate"


@pytest.mark.parametrize(
    "change",
    [
        ("https", "http"),
        ("paypal.com", "paypal.com.example"),
        ("paypal.com", "paypal.com@hooks.example"),
        ("paypal.com", "paypal.com:8443"),
        ("api.paypal", "apixpaypal"),
        ("api.paypal", "api.sandbox.paypal"),
        ("CERT-", "../../CERT-"),
        ("a594", "a594?next=1"),
        ("a594", "a594\n"),
    ],
)
def test_nothing_is_fetched_from_anywhere_but_paypal(paypal, change):
    provider, fetched = paypal(chain())
    request = signed(CERTIFICATE_URL.replace(*change))

    assert not provider.must_fetch(request)
    assert refusal(provider, request).status == 401
    assert fetched == []


@pytest.mark.parametrize(
    "flaw",
    [
        {"root": "Unknown"},
        {"name": "shop.example"},
        {"name": "messageverificationcerts.sandbox.paypal.com"},
        {"days": (-30, -1)},
        {"days": (1, 30)},
    ],
)
def test_a_certificate_that_is_not_paypals_current_one_is_refused(paypal, flaw):
    provider, _ = paypal(chain(**flaw))

    refused = refusal(provider, signed())
    assert (refused.gate, refused.status) == ("certificate", 401)


def test_by_default_only_public_authorities_are_trusted(paypal):
    provider, _ = paypal(chain(), roots=None)

    assert "trusted" in refusal(provider, signed()).detail


@pytest.mark.parametrize(
    "answer",
    [
        httpx.ConnectTimeout("timed out"),
        httpx.Response(500),
        httpx.Response(302, headers={"location": "https://hooks.example/"}),
        b"x" * 70_000,
    ],
    ids=["timeout", "error", "redirect", "too long"],
)
def test_paypal_is_told_to_retry_when_its_certificate_cannot_be_fetched(paypal, answer):
    provider, fetched = paypal(answer)

    assert refusal(provider, signed()).status == 503
    assert fetched == [CERTIFICATE_URL]


def test_the_simulators_webhook_id_is_refused_in_live():
    build("paypal", "WEBHOOK_ID", environment="test")
    with pytest.raises(ValueError, match="simulator"):
        build("paypal", "WEBHOOK_ID")


def test_a_fetch_that_hangs_holds_up_no_other_delivery(make_sandbox, tmp_path):
    def respond(_request):
        fetching.set()
        assert release.wait(30)
        return httpx.Response(200, content=chain(days=(-399, 399)))

    async def exchange():
        transport = httpx.ASGITransport(Front(sandbox.app))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:

            def post(name, request):
                return client.post(f"/hooks/{name}", content=request.body, headers=request.headers)

            waiting = asyncio.create_task(post("paypal", signed()))
            assert await asyncio.to_thread(fetching.wait, 30)
            other = await post("stripe", delivery(build("stripe", SECRET)))
            assert (other.status_code, waiting.done()) == (200, False)
            release.set()
            assert (await waiting).status_code == 200

    fetching, release, roots = Event(), Event(), tmp_path / "roots.pem"
    roots.write_bytes(pem(authority("Trusted")))
    sources = {"paypal": {"provider": "paypal", "secrets": [WEBHOOK_ID]}}
    sandbox = make_sandbox(sources=sources | {"stripe": {"provider": "stripe"}})
    sandbox.advance(NOW - clock.now())
    certificates = Certificates("live", httpx.MockTransport(respond), roots)
    sandbox.settings.sources["paypal"].sender.certificates = certificates
    asyncio.run(exchange())
