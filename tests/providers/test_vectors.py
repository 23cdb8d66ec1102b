"""Published signatures, read from outside the repository."""

import json
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.providers.support import NOW, URL, build, post, refusal

FILE = Path(__file__).parents[3] / "shared/samples/signature-vectors.json"
VECTORS = json.loads(FILE.read_text("utf-8"))["vectors"] if FILE.exists() else []
GATES = {
    "bad_signature": ("signature", "header"),
    "bad_digest": ("digest",),
    "stale": ("freshness",),
}


def provider_for(vector):
    key, name = dict(vector["key"]), vector["provider"].replace("_", "-")
    if name == "paypal":
        certificate = x509.load_pem_x509_certificate(key["certificate_pem"].encode())
        pem = certificate.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        return build(name, f"{key['webhook_id']}\n{pem.decode()}", environment="test")
    options = {"endpoint_id": key.pop("endpoint_id")} if "endpoint_id" in key else {}
    if name == "rfc9421":
        options = {"algorithm": key.pop("alg"), "secret_encoding": "base64", "require": []}
    return build(name, *key.values(), **options)


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["id"])
def test_each_vector_gets_its_published_verdict(vector):
    provider, now = provider_for(vector), vector["now"] or NOW
    body = vector["body"].encode()
    request = post(body, vector["headers"], vector["url"] or URL, vector["method"])

    if vector.get("covers_body") is False:
        assert refusal(provider, request, now).gate == "coverage"
    elif vector["expect"] != "valid":
        assert refusal(provider, request, now).gate in GATES[vector["expect"]]
    else:
        assert provider.verify(request, now) == 0
    if "expect_response" in vector:
        reply = provider.handshake(request, provider.parse(body, request.headers), 0)
        assert json.loads(reply.body) == vector["expect_response"]
