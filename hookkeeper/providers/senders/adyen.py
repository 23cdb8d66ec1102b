"""Adyen signs eight fields of each payment notification, or the whole body of a platform's."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from hookkeeper.providers.batches import TOO_MANY, array_items
from hookkeeper.providers.contract import Headers, Identity, Refusal, Reply, Request, Seal, Snapshot
from hookkeeper.providers.decoding import decode_as, decode_json
from hookkeeper.providers.described import Described
from hookkeeper.providers.keys import HmacKey, Key, key_bytes
from hookkeeper.providers.layout import BODY_HASH, Layout, body_seal, finder, text_at
from hookkeeper.providers.scheme import Scheme, check_small_enough_to_decode, signer

_ITEMS = "notificationItems"
_ITEM = f"{_ITEMS}.0.NotificationRequestItem"
_ACCEPTED = Reply(body=b"[accepted]")
_EXPONENTS = {"CLP": 2, "CVE": 0, "IDR": 0, "ISK": 2}
_PLATFORM = Layout(
    event_id=[BODY_HASH],
    type=["type"],
    created_at="timestamp|createdAt",
    environment="environment",
    account="data.balancePlatform|data.merchantId|data.merchantAccount",
    object="data",
    object_id="data.id",
    status="data.status",
    version="data.sequenceNumber",
    amount="data.amount.value",
    currency="data.amount.currency",
    exponents=_EXPONENTS,
)
# Configuration webhooks put their object one level deeper.
_NESTED = {
    f"balancePlatform.{kind}": replace(
        _PLATFORM, object=f"data.{at}", object_id=f"data.{at}.id", status=f"data.{at}.status"
    )
    for kind, at in (
        ("accountHolder", "accountHolder"),
        ("balanceAccount", "balanceAccount"),
        ("balanceAccountSweep", "sweep"),
        ("paymentInstrument", "paymentInstrument"),
    )
}


class _Amount(msgspec.Struct):
    value: int | str | None = None
    currency: str | None = None


class _AdditionalData(msgspec.Struct, rename="camel"):
    hmac_signature: str = ""


class _Item(msgspec.Struct, rename="camel"):
    event_code: str
    psp_reference: str | None = None
    original_reference: str | None = None
    merchant_account_code: str | None = None
    merchant_reference: str | None = None
    amount: _Amount = msgspec.field(default_factory=_Amount)
    success: str | None = None
    additional_data: _AdditionalData = msgspec.field(default_factory=_AdditionalData)

    def signed_text(self) -> bytes:
        references = (self.psp_reference, self.original_reference, self.merchant_account_code)
        money = (self.amount.value, self.amount.currency)
        fields = (*references, self.merchant_reference, *money, self.event_code, self.success)
        return ":".join("" if field is None else str(field) for field in fields).encode()


class _Wrapper(msgspec.Struct):
    item: _Item = msgspec.field(name="NotificationRequestItem")


class _Envelope(msgspec.Struct, rename="camel"):
    notification_items: msgspec.Raw
    live: str | bool | None = None


class Adyen(Described):
    title = "Adyen"
    scheme = Scheme(header="hmacsignature", encoding="base64")
    layout = Layout(
        # A report's reference is its file's name, which every merchant account uses.
        event_id=[
            f"{_ITEM}.{name}"
            for name in ("pspReference", "eventCode", "success", "merchantAccountCode")
        ],
        type=[f"{_ITEM}.eventCode"],
        created_at=f"{_ITEM}.eventDate",
        environment="live",
        account=f"{_ITEM}.merchantAccountCode",
        object=_ITEM,
        object_kind="payment",
        object_id=f"{_ITEM}.originalReference|{_ITEM}.pspReference",
        status=f"{_ITEM}.eventCode",
        amount=f"{_ITEM}.amount.value",
        currency=f"{_ITEM}.amount.currency",
        exponents=_EXPONENTS,
    )

    def key(self, secret: str) -> Key:
        return HmacKey(key_bytes(secret, "hex"))

    def verify(self, request: Request, now: float) -> int:
        if self.scheme.header in request.headers:
            return super().verify(request, now)
        check_small_enough_to_decode(request.body, 8)
        try:
            items = array_items(bytes(decode_as(_Envelope, request.body).notification_items))
            indexes = [self._signer(decode_as(_Wrapper, bytes(item)).item) for item in items]
            return max(indexes)
        except ValueError as error:
            if str(error) == TOO_MANY:
                raise Refusal("size", TOO_MANY, 413) from None
            detail = "There is no hmacsignature header, and the body is not JSON notifications."
            raise Refusal("header", detail) from None

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        payload = decode_json(request.body)
        if not _is_notification(payload):
            return super().sign(request, event_id, event_type, now)
        for wrapper in payload[_ITEMS]:
            signature = base64.b64encode(self.keys[0].sign(_signed_text(wrapper))).decode()
            item = wrapper["NotificationRequestItem"]
            item.setdefault("additionalData", {})["hmacSignature"] = signature
        return self.label(replace(request, body=msgspec.json.encode(payload)), event_id, event_type)

    def split(self, request: Request) -> Sequence[bytes]:
        """Each item keeps an envelope, which says whether it is live."""
        try:
            envelope = decode_as(_Envelope, request.body)
            items = array_items(bytes(envelope.notification_items))
        except ValueError:
            return (request.body,)
        if len(items) < 2:
            return (request.body,)
        # It is unsigned and goes into every item, so its length is not left to the request.
        live = envelope.live[:16] if isinstance(envelope.live, str) else envelope.live
        return [msgspec.json.encode({"live": live, _ITEMS: [item]}) for item in items]

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        layout = self.layout if _is_notification(payload) else _platform_layout(payload)
        identity = layout.identify(payload, headers, body)
        if identity.type == "REPORT_AVAILABLE" and identity.object_id:
            identity.object_type = "report"
            identity.object_id = f"{identity.account}:{identity.object_id}"
        return identity

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        if not _is_notification(payload):
            identity = self.identify(payload, headers, b"")
            return _platform_layout(payload).snapshot(payload, headers, identity)
        snapshot = super().snapshot(payload, headers)
        if snapshot and text_at(f"{_ITEM}.success", payload, headers) != "true":
            snapshot.status = f"{snapshot.status} failed"
        return snapshot

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal | None:
        """Colons are not escaped, so a reference that has one lets the fields be divided anew."""
        try:
            text = _signed_text(finder(f"{_ITEMS}.0")(payload, headers))
        except ValueError:
            return None
        return body_seal(text) if text.count(b":") > 7 else None

    def acknowledgement(self, request: Request) -> Reply:
        return _ACCEPTED

    def _signer(self, item: _Item) -> int:
        if not (signature := item.additional_data.hmac_signature):
            detail = "An item has no hmacSignature. Generate an HMAC key for the webhook."
            raise Refusal("signature", detail)
        return signer(self.keys, item.signed_text(), [signature.encode()], "base64")


def _is_notification(payload: Any) -> bool:
    return type(payload) is dict and type(payload.get(_ITEMS)) is list


def _platform_layout(payload: Any) -> Layout:
    return _NESTED.get((text_at("type", payload, {}) or "").rpartition(".")[0], _PLATFORM)


def _signed_text(wrapper: Any) -> bytes:
    try:
        return msgspec.convert(wrapper, _Wrapper).item.signed_text()
    except msgspec.ValidationError as error:
        raise ValueError(f"The item is not a notification: {error}.") from None
