"""The base of senders whose layout comes from the source's configuration."""

from collections.abc import Sequence
from typing import Any

import msgspec

from hookkeeper.providers.contract import Environment, Headers, Identity, Options, Sample
from hookkeeper.providers.described import Described, Paths, SenderOptions
from hookkeeper.providers.layout import BODY_HASH, Layout, text_at
from hookkeeper.providers.times import write_time

_EITHER_ID = ("id|event_id",)


class LayoutOptions(SenderOptions):
    event_type: Paths = ("type|event_type|event",)
    created_at: str = "created_at|created|timestamp"
    environment_field: str = ""
    account_field: str = ""
    object: str = "data"
    object_type: str = ""
    object_id: str = "data.id"
    object_status: str = "data.status"
    object_updated_at: str = "data.updated_at"


class Configured(Described):
    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        assert isinstance(options, LayoutOptions)
        self.layout = Layout(
            event_id=_EITHER_ID,
            type=options.event_type,
            created_at=options.created_at,
            environment=options.environment_field,
            account=options.account_field,
            object=options.object,
            object_type=options.object_type,
            object_id=options.object_id,
            status=options.object_status,
            updated_at=options.object_updated_at,
        )
        super().__init__(secrets, options, environment)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = super().identify(payload, headers, body)
        other = self.layout.event_id is _EITHER_ID and text_at("event_id", payload, headers)
        if other and other != identity.event_id:  # One of the two may be, say, an order's.
            identity.event_id = f"{identity.event_id}:{other}"
        return identity

    def sample(self, event_id: str, now: float) -> Sample:
        payload: dict[str, Any] = {"sample": event_id}
        _put(payload, self.layout.created_at, write_time(int(now), "rfc3339"))
        _put(payload, self.layout.type[0], "sample")
        for path in self.layout.event_id:
            _put(payload, path, event_id)
        return Sample("sample", msgspec.json.encode(payload))


def _put(payload: dict[str, Any], paths: str, value: str) -> None:
    path = paths.partition("|")[0]
    if path and not path.startswith(("header:", BODY_HASH)):
        *parents, name = path.split(".")
        for parent in parents:
            payload = payload.setdefault(parent, {})
        payload[name] = value
