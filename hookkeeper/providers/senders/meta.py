"""Meta's products, WhatsApp among them. A request nests its events three levels deep."""

import hmac
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import msgspec
from pydantic import SecretStr

from hookkeeper.providers.batches import MAX_BATCH, TOO_MANY
from hookkeeper.providers.contract import Headers, Identity, Refusal, Reply, Request, Snapshot
from hookkeeper.providers.decoding import decode_form, decode_json
from hookkeeper.providers.described import Described, SenderOptions, echo
from hookkeeper.providers.layout import Layout, body_hash, finder, text_at
from hookkeeper.providers.scheme import Scheme, wire_bytes

_VALUE = "entry.0.changes.0.value"
_MESSAGING = "entry.0.messaging.0"
"""Messenger's and Instagram's. Beside these fields, an item has one that says what it is."""
_PARTIES = ("sender", "recipient", "timestamp", "prior_message")
_STANDBY = "entry.0.standby.0"
_PERSON = (
    "from_user_id|from|recipient_participant_user_id|recipient_participant_id"
    "|recipient_user_id|recipient_id"
)
"""In a WhatsApp message or status. Someone with a username may have no number to go by."""
_ROOM_FOR_ENVELOPES = MAX_BATCH * 2048
_MESSAGE = Layout(
    event_id=[f"{_VALUE}.messages.0.id|{_MESSAGING}.message.mid"],
    type=[],
    created_at=f"{_VALUE}.messages.0.timestamp|{_MESSAGING}.timestamp",
    account="entry.0.id",
    object=f"{_VALUE}.messages.0|{_MESSAGING}.message",
    object_kind="message",
    object_id=f"{_VALUE}.messages.0.id|{_MESSAGING}.message.mid",
)
_STATUS = replace(
    _MESSAGE,
    event_id=[f"{_VALUE}.statuses.0.{name}" for name in ("id", "status")],
    created_at=f"{_VALUE}.statuses.0.timestamp",
    object=f"{_VALUE}.statuses.0",
    object_id=f"{_VALUE}.statuses.0.id",
    status=f"{_VALUE}.statuses.0.status",
)


class MetaOptions(SenderOptions):
    verify_token: SecretStr | None = None
    """The token that Meta must show when it subscribes this URL."""


class Meta(Described):
    title = "Meta"
    options_type = MetaOptions
    lifecycles: ClassVar = {"message": {"sent": ("delivered", "failed"), "delivered": ("read",)}}
    secret_headers = frozenset({"x-hub-signature"})
    scheme = Scheme(header="x-hub-signature-256", prefix="sha256=")
    layout = Layout(
        event_id=[""],
        type=["object", "entry.0.changes.0.field|entry.0.field"],
        created_at=f"{_MESSAGING}.timestamp|entry.0.time",
        account="entry.0.id",
    )

    def probe(self, request: Request) -> Reply | None:
        """Raises Refusal for a subscription that does not show the token."""
        query = request.url.partition("?")[2]
        if request.method != "GET" or "hub.mode=subscribe" not in query or query.count("&") > 100:
            return None
        fields = decode_form(wire_bytes(query))
        token = getattr(self.options, "verify_token", None)
        if not token:
            raise Refusal("handshake", "Meta asked to subscribe, but verify_token is not set.", 403)
        shown = str(fields.get("hub.verify_token", "")).encode()
        if not hmac.compare_digest(shown, token.get_secret_value().encode()):
            raise Refusal("handshake", "The subscription did not show our verify_token.", 403)
        return echo(str(fields.get("hub.challenge", "")))

    def split(self, request: Request) -> Sequence[bytes]:
        """Each event keeps the envelope around it, so that it reads like a request of one."""
        try:
            bodies = _bodies(decode_json(request.body), len(request.body))
        except ValueError:
            return (request.body,)
        return bodies if len(bodies) > 1 else (request.body,)

    def parse(self, body: bytes, headers: Headers) -> Any:
        payload = decode_json(body)
        if len(body) > MAX_BATCH:
            _bodies(payload, len(body))  # Says why a batch was left whole.
        return payload

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = self._identify(payload, headers, body)
        if self.layout is not Meta.layout:
            identity.event_id = super().identify(payload, headers, body).event_id
        return identity

    def _identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        if status := text_at(_STATUS.status, payload, headers):
            identity = _STATUS.identify(payload, headers, body)
            identity.type = f"message.{status}"
            # A group's members each have a status. Ids are shown, so the number is hashed.
            if recipient := text_at(_PERSON, finder(_STATUS.object)(payload, headers), headers):
                digest = body_hash(f"{identity.event_id}:{recipient}".encode())[:16]
                identity.event_id = identity.event_id and f"{identity.event_id}:{digest}"
            return identity
        if not text_at(_MESSAGE.object_id, payload, headers):
            return self._identify_other(payload, headers, body)
        identity = _MESSAGE.identify(payload, headers, body)
        if finder(f"{_MESSAGING}.message.is_deleted")(payload, headers) is True:
            # It comes under the id of the message itself.
            identity.event_id, identity.type = f"{identity.event_id}:deleted", "message.deleted"
        elif finder(f"{_MESSAGING}.message.is_echo")(payload, headers) is True:
            identity.type = "message.echoed"  # The business's own, which no bot should answer.
        else:
            identity.type = "message.received"
        return identity

    def _identify_other(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity, content = super().identify(payload, headers, body), payload
        if type(item := finder(_MESSAGING)(payload, headers)) is dict:
            identity.type += next((f".{name}" for name in item if name not in _PARTIES), "")
        elif type(item := finder(_STANDBY)(payload, headers)) is dict:
            identity.type += ".standby"
        if text_at("timestamp", item, headers):  # The entry's own time is that of sending.
            content = [identity.account, identity.type, item]
        if identity.event_id is None and content is not None:
            # Encoded anew, since a retry may batch it differently, and splitting moves keys.
            identity.event_id = body_hash(msgspec.json.encode(content, order="sorted"))
        return identity

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        layout = _STATUS if finder(_STATUS.status)(payload, headers) else _MESSAGE
        return layout.snapshot(payload, headers, self.identify(payload, headers, b""))


def _bodies(payload: Any, size: int) -> list[bytes]:
    """Raise ValueError if there are too many, or they would take far more room than the batch."""
    bodies: list[bytes] = []
    room = 2 * size + _ROOM_FOR_ENVELOPES
    for event in _events(payload):
        bodies.append(msgspec.json.encode(event))
        if len(bodies) > MAX_BATCH:
            raise ValueError(TOO_MANY)
        if (room := room - len(bodies[-1])) < 0:
            raise ValueError("The batch's envelope is too large to repeat for each of its events.")
    return bodies


def _events(payload: Any) -> Iterator[Any]:
    for envelope, entry in _each(payload, "entry"):
        for smaller_entry, change in _each(entry, "changes", "messaging", "standby"):
            value = change.get("value") if type(change) is dict else None
            if entry is None:
                yield payload
            elif type(value) is not dict or "changes" not in smaller_entry:
                yield {**envelope, "entry": [smaller_entry]}
            else:
                for smaller_value in _values(value):
                    changes = [{**change, "value": smaller_value}]
                    yield {**envelope, "entry": [{**smaller_entry, "changes": changes}]}


def _values(value: dict[str, Any]) -> Iterator[Any]:
    """Each message keeps only its own contact, not those of the whole batch."""
    contacts = value["contacts"] if type(value.get("contacts")) is list else []
    by_id = {text_at(name, c, {}): c for c in contacts for name in ("user_id", "wa_id")}
    by_id.pop(None, None)
    for smaller, item in _each(value, "messages", "statuses"):
        if item is not None and len(contacts) > 1:
            contact = by_id.get(text_at(_PERSON, item, {}))
            smaller["contacts"] = [contact] if contact else []
        yield smaller


def _each(parent: Any, *names: str) -> Iterator[tuple[Any, Any]]:
    """For each item of the named lists, yield the parent with only that item, and the item."""
    lists = [n for n in names if type(parent) is dict and type(parent.get(n)) is list and parent[n]]
    if not lists:
        yield parent, None
        return
    rest = {name: value for name, value in parent.items() if name not in lists}
    for name in lists:
        for item in parent[name]:
            yield {**rest, name: [item]}, item
