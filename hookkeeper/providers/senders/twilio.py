"""Twilio signs the URL with a form's fields, or a URL that carries a JSON body's hash."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import Any, ClassVar

from hookkeeper.providers.batches import as_batch, parse_item, split_array
from hookkeeper.providers.contract import Headers, Identity, Refusal, Reply, Request, Seal, Snapshot
from hookkeeper.providers.decoding import decode_form, form_pairs, looks_like_json
from hookkeeper.providers.described import FORM, JSON, Described
from hookkeeper.providers.keys import ENCODINGS, HmacKey, Key, key_bytes
from hookkeeper.providers.layout import BODY_HASH, Layout, body_hash, body_seal, text_at
from hookkeeper.providers.scheme import (
    Scheme,
    check_small_enough_to_decode,
    mismatch,
    required_header,
    wire_bytes,
    with_headers,
)

_SETTINGS = "x-twilio-webhooks-signature-settings"
_URL = re.compile(r"(https?://)(?:[^/?]*@)?(\[[^]]*\]|[^/?:]*)(:\d+)?(.*)", re.DOTALL)
_BODY_HASH = re.compile(r"[?&]bodySHA256=([^&]*)")
_ENDS_IN_BODY_HASH = re.compile(rb"[?&]bodySHA256=[0-9a-f]{64}\Z")
_EMPTY_TWIML = Reply(
    body=b'<?xml version="1.0" encoding="UTF-8"?><Response/>', content_type="text/xml"
)

_MESSAGE = Layout(
    event_id=["MessageSid|SmsSid", "MessageStatus|SmsStatus"],
    type=["MessageStatus|SmsStatus"],
    account="AccountSid",
    api_version="ApiVersion",
    object=".",
    object_kind="message",
    object_id="MessageSid|SmsSid",
    status="MessageStatus|SmsStatus",
)
_CALL = replace(_MESSAGE, object_kind="call", object_id="CallSid", status="CallStatus")
_RECORDING = replace(
    _MESSAGE, object_kind="recording", object_id="RecordingSid", status="RecordingStatus"
)


class Twilio(Described):
    title = "Twilio"
    methods = ("POST", "GET")
    signs_url = True
    lifecycles: ClassVar = {
        "message": {
            "accepted": ("scheduled", "queued"),
            "scheduled": ("queued", "canceled"),
            "queued": ("sending", "failed"),
            "sending": ("sent", "failed"),
            "sent": ("delivered", "undelivered", "failed"),
            "delivered": ("read",),
            "receiving": ("received",),
        },
        "call": {
            "queued": ("initiated", "canceled"),
            "initiated": ("ringing", "failed"),
            "ringing": ("in-progress", "busy", "no-answer", "canceled", "failed"),
            "in-progress": ("completed",),
        },
        "recording": {"in-progress": ("completed", "absent", "failed")},
    }
    scheme = Scheme(header="x-twilio-signature")
    layout = Layout(
        event_id=[f"id|{BODY_HASH}"],
        type=["type|EventType|StatusCallbackEvent"],
        created_at="time",
        account="AccountSid|data.accountSid",
    )

    def key(self, secret: str) -> Key:
        return HmacKey(key_bytes(secret, "text"), "sha1")

    def verify(self, request: Request, now: float) -> int:
        signature = [wire_bytes(required_header(request.headers, self.scheme.header))]
        claimed_hash = _BODY_HASH.search(request.url)
        fields = b"" if claimed_hash else _signed_fields(_pairs_to_verify(request.body))
        if fields and _ENDS_IN_BODY_HASH.search(wire_bytes(request.url) + fields):
            raise Refusal("digest", "The form is made of the end of a JSON request's URL.")
        for url in _spellings(request.url):
            for index, key in enumerate(self._keys_for(request.headers)):
                if not key.signed(wire_bytes(url) + fields, signature, ENCODINGS["base64"]):
                    continue
                if claimed_hash and claimed_hash[1] != sha256(request.body).hexdigest():
                    raise Refusal(
                        "digest", "The URL is signed, but its bodySHA256 is not the body's."
                    )
                return index
        raise mismatch()

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        if is_json := looks_like_json(request.body):
            body = as_batch(request.body) if b'"specversion"' in request.body else request.body
            joint = "&" if "?" in request.url else "?"
            url = f"{request.url}{joint}bodySHA256={sha256(body).hexdigest()}"
            request = replace(request, url=url, body=body)
        fields = b"" if is_json else _signed_fields(form_pairs(request.body))
        message = wire_bytes(_spellings(request.url)[0]) + fields
        signature = base64.b64encode(self._keys_for(request.headers)[0].sign(message)).decode()
        headers = {"content-type": JSON if is_json else FORM, self.scheme.header: signature}
        return with_headers(request, headers)

    def split(self, request: Request) -> Sequence[bytes]:
        if looks_like_json(request.body):
            return split_array(request.body)
        # A GET carries its fields in the query.
        return (request.body or wire_bytes(request.url.partition("?")[2]),)

    def parse(self, body: bytes, headers: Headers) -> Any:
        return parse_item(body) if looks_like_json(body) else decode_form(body)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        layout = _layout_of(payload)
        if layout is None:
            return super().identify(payload, headers, body)
        identity = layout.identify(payload, headers, body)
        status = text_at(layout.status, payload, headers)
        identity.type = f"{layout.object_kind}.{status}"
        if self.layout is not Twilio.layout:
            identity.event_id = super().identify(payload, headers, body).event_id
        elif layout is not _MESSAGE:
            # One call reports many things, such as each key pressed, under one status.
            fields = body_hash(_signed_fields(_pairs(payload)))[:16]
            identity.event_id = f"{identity.object_id}:{status}:{fields}"
        return identity

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        layout = _layout_of(payload) or self.layout
        return layout.snapshot(payload, headers, self.identify(payload, headers, b""))

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal | None:
        """The URL and the fields are signed with nothing between them, so can be divided anew."""
        signature = headers.get(self.scheme.header)
        return body_seal(wire_bytes(signature)) if signature and not looks_like_json(body) else None

    def acknowledgement(self, request: Request) -> Reply:
        return _EMPTY_TWIML

    def _keys_for(self, headers: Headers) -> Sequence[Key]:
        return self._sha256_keys if "HMAC_SHA256" in headers.get(_SETTINGS, "") else self.keys

    @cached_property
    def _sha256_keys(self) -> list[Key]:
        return [HmacKey(key_bytes(secret, "text")) for secret in self.secrets]


def _layout_of(payload: Any) -> Layout | None:
    for layout in (_MESSAGE, _RECORDING, _CALL):
        if text_at(layout.object_id, payload, {}) and text_at(layout.status, payload, {}):
            return layout
    return None


def _pairs_to_verify(body: bytes) -> list[tuple[str, str]]:
    if looks_like_json(body):
        raise Refusal("digest", "The body is JSON, but the URL has no bodySHA256 to protect it.")
    check_small_enough_to_decode(body, 1)
    try:
        return form_pairs(body)
    except ValueError as error:
        raise Refusal("size", str(error), 413) from None


def _pairs(form: dict[str, Any]) -> Iterable[tuple[str, str]]:
    for name, value in form.items():
        for item in value if type(value) is list else (value,):
            yield name, str(item)


def _signed_fields(pairs: Iterable[tuple[str, str]]) -> bytes:
    return "".join([name + value for name, value in sorted(set(pairs))]).encode()


def _spellings(url: str) -> list[str]:
    """Twilio drops any user name, and signs some requests with the port and some without."""
    if not (match := _URL.fullmatch(url)):
        return [url]
    scheme, host, port, rest = match.groups("")
    other_port = "" if port else ":443" if scheme == "https://" else ":80"
    return [scheme + host + port + rest, scheme + host + other_port + rest]
