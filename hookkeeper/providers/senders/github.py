"""GitHub signs only the body, which is JSON or a form with JSON in `payload`."""

from typing import Any, ClassVar

from hookkeeper.providers.contract import Headers, Identity, Request, Seal, Snapshot
from hookkeeper.providers.decoding import decode_json_or_payload_field
from hookkeeper.providers.described import FORM, Described
from hookkeeper.providers.layout import Layout, body_seal, text_at
from hookkeeper.providers.scheme import Scheme, with_headers

# For each event, the type of its object and the payload's field that holds it.
_OBJECTS = {
    "issues": ("issue", "issue"),
    "issue_comment": ("issue_comment", "comment"),
    "commit_comment": ("commit_comment", "comment"),
    "discussion_comment": ("discussion_comment", "comment"),
    "pull_request_review": ("pull_request_review", "review"),
    "pull_request_review_comment": ("pull_request_review_comment", "comment"),
} | {
    event: (event, event)
    for event in (
        "check_run",
        "check_suite",
        "deployment",
        "deployment_status",
        "discussion",
        "installation",
        "label",
        "milestone",
        "pull_request",
        "release",
        "repository",
        "team",
        "workflow_job",
        "workflow_run",
    )
}
_RUN = {
    "requested": ("queued",),
    "queued": ("waiting", "in_progress"),
    "waiting": ("in_progress",),
    "in_progress": ("completed",),
}
# A review keeps its `submitted_at` when it is dismissed.
_REVIEW = dict.fromkeys(("approved", "changes_requested", "commented"), ("dismissed",))


class GitHub(Described):
    title = "GitHub"
    lifecycles: ClassVar = {
        **dict.fromkeys(("check_run", "check_suite", "workflow_job", "workflow_run"), _RUN),
        "pull_request_review": _REVIEW,
    }
    secret_headers = frozenset({"x-hub-signature"})
    scheme = Scheme(header="x-hub-signature-256", prefix="sha256=")
    layout = Layout(
        event_id=["header:x-github-delivery"],
        type=["header:x-github-event", "action"],
        account="repository.owner.login|organization.login|installation.account.login",
    )
    _objects: ClassVar = {
        event: Layout(
            event_id=[""],
            type=[],
            object=field,
            status=f"{field}.state|{field}.status",
            updated_at=f"{field}.updated_at|{field}.completed_at|{field}.submitted_at"
            f"|{field}.started_at",
            first=(".created", ".opened"),
        )
        for event, (_, field) in _OBJECTS.items()
    }

    def parse(self, body: bytes, headers: Headers) -> Any:
        return decode_json_or_payload_field(body)

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = self.layout.identify(payload, headers, body)
        if named := _OBJECTS.get(headers.get("x-github-event", "")):
            kind, field = named
            if object_id := text_at(f"{field}.id", payload, headers):
                identity.object_type, identity.object_id = kind, object_id
        return identity

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        layout = self._objects.get(headers.get("x-github-event", ""))
        if layout is None:
            return None
        return layout.snapshot(payload, headers, self.identify(payload, headers, b""))

    def seal(self, payload: Any, headers: Headers, body: bytes) -> Seal:
        return body_seal(body)

    def label(self, request: Request, event_id: str, event_type: str) -> Request:
        if request.body.startswith(b"payload="):
            request = with_headers(request, {"content-type": FORM})
        return super().label(request, event_id, event_type)
