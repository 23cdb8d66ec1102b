"""HubSpot's v3 signatures. A request is an array of events, which only name their objects."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from hookkeeper.providers.batches import as_batch, parse_item, split_array
from hookkeeper.providers.contract import Headers, Identity, Request, Snapshot
from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import Layout, text_at
from hookkeeper.providers.scheme import Scheme

_DECODED_BEFORE_SIGNING = re.compile("%(?:3A|2F|3F|40|21|24|27|28|29|2A|2C|3B)")
# Privacy deletions come only in the older format, which calls these types by name.
_TYPE_NAMES = {
    "0-1": "contact",
    "0-2": "company",
    "0-3": "deal",
    "0-5": "ticket",
    "0-7": "product",
    "0-8": "line_item",
}


class HubSpot(Described):
    title = "HubSpot"
    secret_headers = frozenset({"x-hubspot-signature"})
    scheme = Scheme(
        header="x-hubspot-signature-v3",
        signed="{method}{url}{body}{timestamp}",
        encoding="base64",
        timestamp_header="x-hubspot-request-timestamp",
        timestamp_format="milliseconds",
        window=300,
    )
    layout = Layout(
        # `eventId` alone is not unique, and a retry changes the body.
        event_id=[
            "eventId",
            "subscriptionType",
            "portalId",
            "objectId",
            "occurredAt",
            "propertyName",
            "objectTypeId",
            "fromObjectId",
            "toObjectId",
            "associationType|associationTypeId",
        ],
        type=["subscriptionType"],
        created_at="occurredAt",
        account="portalId",
        object=".",
        object_id="objectId",
        first=(".creation",),
        last=(".deletion", ".privacyDeletion"),
    )

    def verify(self, request: Request, now: float) -> int:
        return super().verify(_as_signed(request), now)

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        batch = _as_signed(replace(request, body=as_batch(request.body)))
        return replace(super().sign(batch, event_id, event_type, now), url=request.url)

    def split(self, request: Request) -> Sequence[bytes]:
        return split_array(request.body)

    def parse(self, body: bytes, headers: Headers) -> Any:
        return parse_item(body)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = super().identify(payload, headers, body)
        if identity.object_type == "object":  # Ids are unique only within a type.
            type_id = text_at("objectTypeId", payload, headers) or "object"
            identity.object_type = _TYPE_NAMES.get(type_id, type_id)
        return identity

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        snapshot = super().snapshot(payload, headers)
        return snapshot and replace(snapshot, data=None)


def _as_signed(request: Request) -> Request:
    if "%" not in request.url:
        return request
    return replace(request, url=_DECODED_BEFORE_SIGNING.sub(lambda m: unquote(m[0]), request.url))
