"""Linear signs only the body, which holds the time of sending."""

import re
from dataclasses import replace
from typing import Any

import msgspec

from hookkeeper.providers.contract import Headers, Request, Seal
from hookkeeper.providers.decoding import decode_as
from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import Layout, body_seal
from hookkeeper.providers.scheme import Scheme, check_fresh, with_headers
from hookkeeper.providers.times import read_time, write_time

_SENT_AT = re.compile(rb'("webhookTimestamp"\s*:\s*)\d+')


class _Sent(msgspec.Struct, rename="camel"):
    webhook_timestamp: Any = None


class Linear(Described):
    title = "Linear"
    scheme = Scheme(header="linear-signature", window=60)
    layout = Layout(
        event_id=["header:linear-delivery"],
        type=["type", "action"],
        created_at="createdAt",
        account="organizationId",
        object="data",
        object_id="data.id",
        status="data.state.name",
        updated_at="data.updatedAt",
        first=(".create",),
        last=(".remove",),
    )

    def verify(self, request: Request, now: float) -> int:
        index = super().verify(request, now)
        try:
            sent_at = read_time(decode_as(_Sent, request.body).webhook_timestamp)
        except ValueError:
            return index  # Authentic, so it is kept, as a dead letter.
        if sent_at is not None:
            check_fresh(sent_at, self.scheme.window, now)
        return index

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        """The body's time is renewed, or every receiver would refuse it after a minute."""
        sent_at = write_time(now, "milliseconds")
        body = _SENT_AT.sub(lambda match: match[1] + sent_at.encode(), request.body)
        request = with_headers(replace(request, body=body), {"linear-timestamp": sent_at})
        return super().sign(request, event_id, event_type, now)

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal:
        return body_seal(body)
