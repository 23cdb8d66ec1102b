"""Setting a source up: providers from other packages, the generic ones, and unusable secrets."""

import base64
import hmac
import subprocess
import sys
from dataclasses import replace

import pytest

from hookkeeper.providers import provider_class, provider_names, registry
from hookkeeper.testing import Sandbox
from tests.providers.support import (
    NOW,
    SECRET,
    TIMED_HMAC,
    build,
    changed,
    delivery,
    identities,
    post,
    refusal,
    secret_for,
    sender,
)

BODY = b'{"meta": {"key": 7, "kind": "order.paid"}}'


def test_another_package_can_add_a_provider(tmp_path, monkeypatch, request):
    (tmp_path / "acme_hooks.py").write_text(
        "from hookkeeper.providers.described import Described, Layout, Scheme\n"
        "class Acme(Described):\n"
        "    title = 'Acme'\n"
        "    scheme = Scheme(header='x-acme')\n"
        "    layout = Layout(event_id=['id'], type=['type'])\n"
    )
    (metadata := tmp_path / "acme_hooks-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: acme-hooks\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[hookkeeper.providers]\nacme = acme_hooks:Acme\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry._installed.cache_clear()
    request.addfinalizer(registry._installed.cache_clear)

    provider = build("acme", "secret")
    assert "acme" in provider_names()
    assert provider.verify(delivery(provider), NOW) == 0


def test_a_misspelt_provider_gets_a_suggestion():
    with pytest.raises(LookupError, match='Did you mean "stripe"'):
        provider_class("Strpie")


def test_an_installation_loads_only_its_own_senders():
    code = """
import sys, hookkeeper.providers as providers
providers.provider_class("stripe"), providers.provider_class("svix")
print([name for name in sys.modules if name.endswith(("cryptography", "httpx", "zoom"))])
"""

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_generic_provider_expresses_a_timed_hex_hmac():
    provider = build("hmac", "k", **TIMED_HMAC, event_id="meta.key", event_type="meta.kind")
    signature = hmac.new(b"k", b"%d." % NOW + BODY, "sha256").hexdigest()
    request = post(BODY, {"X-Hook-Signature": signature, "X-Hook-Timestamp": str(NOW)})

    assert provider.verify(request, NOW + 300) == 0
    assert refusal(provider, request, NOW + 301).gate == "freshness"
    assert refusal(provider, changed(request, x_hook_signature=signature.upper()))
    assert [(i.event_id, i.type) for i in identities(provider, request)] == [("7", "order.paid")]


def test_the_generic_provider_takes_other_hashes_encodings_and_entries():
    provider = build(
        "hmac",
        "00ff",
        signature_header="Sig",
        signed="{method}\n{header:X-Id}\n{timestamp}\n{body}",
        hash="sha512",
        encoding="base64",
        secret_encoding="hex",
        prefix="s=",
        separator=";",
        timestamp_prefix="t=",
        timestamp_format="milliseconds",
        tolerance_seconds=10,
        event_id="header:X-Id",
    )
    mac = hmac.digest(b"\x00\xff", b"POST\ne-1\n%d000\n" % NOW + BODY, "sha512")
    request = post(
        BODY, {"Sig": f"t={NOW}000; s=old; s={base64.b64encode(mac).decode()}", "X-Id": "e-1"}
    )

    assert provider.verify(request, NOW + 10) == 0
    assert refusal(provider, request, NOW + 11).gate == "freshness"
    assert identities(provider, request)[0].event_id == "e-1"
    assert provider.seal({}, request.headers, BODY) is None


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"signed": "{timestamp}"}, "must include {body}"),
        ({"signed": "{body}"}, "goes together with"),
        ({"signed": "{time}.{body}"}, "signed has {time}"),
        ({"timestamp_prefix": "t="}, "not both"),
        ({"hash": "md5"}, "sha256"),
    ],
)
def test_a_generic_scheme_that_would_not_protect_the_event_is_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        build("hmac", "k", **TIMED_HMAC | options)


@pytest.mark.parametrize("name", ["adyen", "discord", "sendgrid", "svix"])
def test_a_secret_of_the_wrong_form_is_refused_without_being_quoted(name):
    with pytest.raises(ValueError, match="Copy it again") as error:
        build(name, "not!a!key")

    assert "not!a!key" not in str(error.value)


def test_a_bare_prefix_is_not_a_secret():
    with pytest.raises(ValueError, match="empty"):
        build("svix", "whsec_")


def test_a_public_key_is_never_used_as_a_shared_secret():
    with pytest.raises(ValueError, match="set algorithm"):
        build("rfc9421", secret_for("rfc9421:ed25519"))


def test_gitlab_never_falls_back_from_signatures_to_the_token():
    tokens, signatures = build("gitlab", "plain"), build("gitlab", SECRET)

    assert tokens.verify(post(BODY, {"x-gitlab-token": "plain"}), NOW) == 0
    assert refusal(tokens, post(BODY, {"x-gitlab-token": "plaiñ"})).gate == "signature"
    assert refusal(signatures, post(BODY, {"x-gitlab-token": SECRET})).gate == "header"
    assert "x-gitlab-token" in tokens.secret_headers
    with pytest.raises(ValueError, match="not both"):
        build("gitlab", "plain", SECRET)


def test_a_svix_delivery_cannot_be_given_an_unsigned_id():
    request = delivery(sender("svix"))

    refusal(sender("svix"), changed(request, webhook_id="another"))


@pytest.mark.parametrize("name", ["discord", "sendgrid"])
def test_no_digit_can_move_from_the_time_to_the_body(name):
    request = delivery(sender(name))
    [header] = [header for header in request.headers if header.endswith("timestamp")]
    shifted = replace(changed(request, **{header: str(NOW)[:-1]}), body=b"0" + request.body)

    refusal(sender(name), shifted)


def test_a_message_signature_must_cover_the_target_and_the_id():
    weak = delivery(build("rfc9421", "k", require=[]))

    assert '"@method", "@target-uri"' in refusal(build("rfc9421", "k"), weak).detail
    assert (
        '"x-id"' in refusal(build("rfc9421", "k", require=[], event_id="header:x-id"), weak).detail
    )


def test_a_proxys_own_message_signature_does_not_hide_the_senders():
    request = delivery(sender("rfc9421"))
    both = changed(
        request,
        signature_input=f'proxy=("@method");created=1, {request.headers["signature-input"]}',
        signature=f"proxy=:AAAA:, {request.headers['signature']}",
    )

    assert sender("rfc9421").verify(both, NOW) == 0


@pytest.mark.parametrize("name", ["easypost", "gitlab", "meta", "square", "twilio"])
def test_a_window_is_refused_where_no_time_is_signed(name):
    with pytest.raises(ValueError, match="signs no time"):
        build(name, "a-secret", tolerance_seconds=60)


def test_a_sandbox_signs_the_url_that_its_source_is_called_at(closing):
    source = {"provider": "square", "public_url": "https://shop.example/square"}

    assert closing(Sandbox(sources={"s": source})).send("s", {"event_id": "1"}).status_code == 200
