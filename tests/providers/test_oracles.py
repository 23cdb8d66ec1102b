"""The senders' own libraries accept what we sign and, where they can sign, we accept theirs."""

import base64
import json
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
from cryptography.hazmat.primitives import serialization
from requests.structures import CaseInsensitiveDict

from tests.providers.support import (
    RFC_9421_ALGORITHMS,
    SECRET,
    URL,
    build,
    delivery,
    post,
    secret_for,
    sender,
)

TEXT = '{"id": "evt_1", "object": "event", "type": "a.b", "note": "é 🧾"}'


def fresh(provider, url=URL):
    return delivery(provider, now=time.time(), url=url)


def accepts(provider, headers, body=TEXT, url=URL):
    return provider.verify(post(body.encode(), headers, url), time.time()) == 0


def public_key(name):
    return serialization.load_pem_private_key(secret_for(name).encode(), None).public_key()


def test_stripe():
    import stripe

    provider = build("stripe", SECRET)
    ours = fresh(provider)
    theirs = stripe.WebhookSignature.generate_signature_header(TEXT, SECRET)

    event = stripe.Webhook.construct_event(ours.body, ours.headers["stripe-signature"], SECRET)
    assert event.id == "sample-1"
    assert accepts(provider, {"stripe-signature": theirs})


def test_slack():
    from slack_sdk.signature import SignatureVerifier

    provider, oracle, now = build("slack", SECRET), SignatureVerifier(SECRET), str(int(time.time()))
    ours, theirs = fresh(provider), oracle.generate_signature(timestamp=now, body=TEXT)

    assert oracle.is_valid_request(ours.body, ours.headers)
    assert accepts(provider, {"x-slack-signature": theirs, "x-slack-request-timestamp": now})


@pytest.mark.parametrize("name", ["standard-webhooks", "gitlab", "svix"])
def test_standard_webhooks(name):
    library = __import__("svix.webhooks" if name == "svix" else "standardwebhooks", fromlist="_")
    provider, oracle, now = build(name, SECRET), library.Webhook(SECRET), datetime.now(UTC)
    ours, family = fresh(provider), "svix" if name == "svix" else "webhook"
    theirs = {
        "id": "m",
        "timestamp": int(now.timestamp()),
        "signature": oracle.sign("m", now, TEXT),
    }

    oracle.verify(ours.body, ours.headers)
    assert accepts(provider, {f"{family}-{key}": str(value) for key, value in theirs.items()})


def test_standard_webhooks_with_ed25519_and_its_challenges():
    from standardwebhooks import webhooks

    private = "whsk_" + base64.b64encode(bytes(range(32))).decode()
    signer, now = webhooks.WebhookAsymmetricSigner(private), datetime.now(UTC)
    oracle = webhooks.WebhookAsymmetric("ep_1", [signer.public_key()])
    provider = build("standard-webhooks", signer.public_key(), endpoint_id="ep_1")
    ours = fresh(build("standard-webhooks", private, endpoint_id="ep_1"))
    theirs = {
        "webhook-id": "m",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign("ep_1", "m", now, TEXT),
    }

    oracle.verify(ours.body, ours.headers)
    assert accepts(provider, theirs)
    for asked, asker in ((provider, oracle), (build("svix", SECRET), webhooks.Webhook(SECRET))):
        [(_, answer)] = asked.probe(post(b"", {"webhook-challenge": "c-1"})).headers
        asker.verify_endpoint_verification_response("c-1", answer)


@pytest.mark.parametrize("algorithm", ["HMAC_SHA1", "HMAC_SHA256"])
def test_twilio(algorithm):
    from twilio.request_validator import RequestValidator

    provider, oracle, url = build("twilio", SECRET), RequestValidator(SECRET), f"{URL}?z=1&a=2"
    settings = {"x-twilio-webhooks-signature-settings": f"key=k,algorithm={algorithm}"}
    form = "Body=%C3%A9+x&Blank=&a=1"
    fields = dict(parse_qsl(form, keep_blank_values=True))
    theirs = oracle.compute_signature(url, fields, algorithm)

    assert accepts(provider, {"x-twilio-signature": theirs, **settings}, form, url)
    for body, parameters in ((form, fields), (TEXT, TEXT)):
        ours = provider.sign(post(body.encode(), settings, url), "", "", 0)
        assert oracle.validate(ours.url, parameters, ours.headers["x-twilio-signature"], algorithm)


def test_square():
    from square.utils.webhooks_helper import verify_signature

    ours = fresh(build("square", SECRET))

    assert verify_signature(
        request_body=ours.body.decode(),
        signature_header=ours.headers["x-square-hmacsha256-signature"],
        signature_key=SECRET,
        notification_url=URL,
    )


def test_paddle():
    from paddle_billing.Notifications import Secret, Verifier

    ours = fresh(build("paddle", SECRET))
    request = SimpleNamespace(body=ours.body, headers=CaseInsensitiveDict(ours.headers))

    assert Verifier(300).verify(request, Secret(SECRET))


def test_adyen():
    from Adyen import util

    provider, key = sender("adyen"), secret_for("adyen")
    theirs = util.generate_payload_sig(TEXT.encode(), key).decode()

    assert util.is_valid_hmac_notification(json.loads(fresh(provider).body), key)
    assert accepts(provider, {"hmacsignature": theirs})


def test_hubspot():
    from hubspot.utils.signature import Signature

    provider, now = build("hubspot", SECRET), str(int(time.time() * 1000))
    theirs = Signature.get_signature(SECRET, TEXT, "v3", f"{URL}?to=a@b%20c", "POST", now)
    headers = {"x-hubspot-signature-v3": theirs, "x-hubspot-request-timestamp": now}
    ours = fresh(provider)
    signature, sent_at = (ours.headers[name] for name in headers)

    assert accepts(provider, headers, url=f"{URL}?to=a%40b%20c")
    assert Signature.is_valid(signature, SECRET, ours.body.decode(), URL, "POST", "v3", sent_at)


def test_sendgrid():
    from sendgrid.helpers.eventwebhook import EventWebhook

    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    key = base64.b64encode(public_key("sendgrid").public_bytes(*form)).decode()
    ours, prefix = fresh(sender("sendgrid")), "x-twilio-email-event-webhook-"
    signature, sent_at = (ours.headers[prefix + name] for name in ("signature", "timestamp"))

    assert EventWebhook(key).verify_signature(ours.body.decode(), signature, sent_at)
    assert build("sendgrid", key).verify(ours, time.time()) == 0


def test_easypost():
    from easypost.util import validate_webhook

    ours = fresh(build("easypost", "sécret"))

    assert validate_webhook(ours.body, CaseInsensitiveDict(ours.headers), "sécret")["id"]


def test_discord():
    from discord_interactions import verify_key

    key, ours = public_key("discord").public_bytes_raw().hex(), fresh(sender("discord"))
    signature, sent_at = (ours.headers[f"x-signature-{name}"] for name in ("ed25519", "timestamp"))

    assert verify_key(ours.body, signature, sent_at, key)
    assert build("discord", key).verify(ours, time.time()) == 0


@pytest.mark.parametrize("algorithm", ["hmac-sha256", *RFC_9421_ALGORITHMS])
def test_http_message_signatures(algorithm):
    import http_message_signatures as library

    name = "rfc9421" if algorithm == "hmac-sha256" else f"rfc9421:{algorithm}"
    secret, url = secret_for(name).encode(), "https://Hooks.example:443/a%20b?x=1&q=a+%C3%A9~"
    keys = SimpleNamespace(
        resolve_private_key=lambda _: secret,
        resolve_public_key=lambda _: secret if name == "rfc9421" else public_key(name),
    )
    setup = {
        "signature_algorithm": getattr(library.algorithms, algorithm.upper().replace("-", "_")),
        "key_resolver": keys,
    }
    theirs = SimpleNamespace(method="POST", url=url, headers={"X-Shop": "7"})
    derived = ("@method", "@authority", "@path", "@query", "@scheme", "@request-target")
    covered = (*derived, '"@query-param";name="q"', "x-shop")
    library.HTTPMessageSigner(**setup).sign(
        theirs, key_id="k", nonce='a"b', covered_component_ids=covered, body=TEXT.encode()
    )
    ours = fresh(sender(name))

    assert accepts(sender(name), theirs.headers, url=url)
    assert library.HTTPMessageVerifier(**setup).verify(
        ours, body=ours.body, max_age=timedelta(minutes=5)
    )
