"""GitLab signs as Standard Webhooks does or, before 19.0, sends the secret itself."""

import hmac
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from hookkeeper.providers.contract import Environment, Headers, Options, Request, Snapshot
from hookkeeper.providers.described import Described, SenderOptions, header_text
from hookkeeper.providers.keys import HmacKey, Key, key_bytes
from hookkeeper.providers.layout import BODY_HASH, Layout
from hookkeeper.providers.paths import dig
from hookkeeper.providers.scheme import mismatch, required_header, wire_bytes, with_headers
from hookkeeper.providers.senders.standard_webhooks import family_scheme
from hookkeeper.providers.times import read_time

_TOKEN = "x-gitlab-token"
_PAUSED = ("manual", "scheduled", "skipped", "waiting_for_callback")
_ENDING = ("success", "failed", "canceling")


class GitLabOptions(SenderOptions):
    mode: Literal["signature", "token"] | None = None
    """By default, "signature" if the secrets start with `whsec_`."""


class GitLab(Described):
    title = "GitLab"
    options_type = GitLabOptions
    # A pipeline can go back to running, but only its jobs' times can tell that it has.
    lifecycles: ClassVar = {
        "pipeline": {
            "created": ("waiting_for_resource", "preparing", "pending"),
            "waiting_for_resource": ("pending",),
            "preparing": ("pending",),
            "pending": ("running",),
            "running": (*_PAUSED, *_ENDING),
            **dict.fromkeys(_PAUSED, _ENDING),
            "canceling": ("canceled",),
        }
    }
    secret_headers = frozenset({_TOKEN})
    scheme = replace(family_scheme("webhook"), prefix="v1,")
    layout = Layout(
        event_id=[f"header:webhook-id|header:idempotency-key|{BODY_HASH}"],
        type=["object_kind|event_name", "object_attributes.action"],
        created_at="object_attributes.updated_at|updated_at",
        account="project.path_with_namespace",
        object="object_attributes",
        object_type="object_kind",
        object_id="object_attributes.id",
        status="object_attributes.state|object_attributes.status",
        updated_at="object_attributes.updated_at|object_attributes.finished_at",
        first=(".open", ".create"),
        last=(".delete",),
    )

    def __init__(self, secrets: Sequence[str], options: Options, environment: Environment) -> None:
        """The mode is fixed per source, so that a request cannot choose the weaker one."""
        mode = getattr(options, "mode", None)
        signing = {secret.startswith("whsec_") for secret in secrets}
        if mode is None and len(signing) > 1:
            raise ValueError("Give either signing tokens (whsec_…) or secret tokens, not both.")
        self._signs = mode == "signature" if mode else True in signing
        super().__init__(secrets, options, environment)

    def signs_time(self) -> bool:
        return self._signs

    def key(self, secret: str) -> Key:
        if self._signs:
            return HmacKey(key_bytes(secret.removeprefix("whsec_"), "base64"))
        return super().key(secret)

    def new_secret(self) -> str:
        return ("whsec_" if self._signs else "") + super().new_secret()

    def verify(self, request: Request, now: float) -> int:
        if self._signs:
            return super().verify(request, now)
        token = wire_bytes(required_header(request.headers, _TOKEN))
        for index, secret in enumerate(self.secrets):
            if hmac.compare_digest(token, secret.encode()):
                return index
        raise mismatch()

    def sign(self, request: Request, event_id: str, event_type: str, now: float) -> Request:
        request = with_headers(request, {"idempotency-key": header_text(event_id)})
        if self._signs:
            return super().sign(request, event_id, event_type, now)
        token = self.secrets[0].encode().decode("latin-1")
        return with_headers(self.label(request, event_id, event_type), {_TOKEN: token})

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        snapshot = super().snapshot(payload, headers)
        if (
            snapshot
            and snapshot.type == "pipeline"
            and type(jobs := dig(payload, "builds")) is list
        ):
            # Its own `finished_at` is empty at first, and is not cleared by a retry.
            names = ("created_at", "started_at", "finished_at")
            times = [read_time(dig(job, name)) for job in jobs for name in names]
            snapshot.at = max(filter(None, [snapshot.at, *times]), default=None)
        return snapshot
