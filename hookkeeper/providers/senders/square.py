"""Square signs the URL, exactly as it was registered, and the body."""

from typing import Any, ClassVar

from hookkeeper.providers.contract import Headers, Identity, Snapshot
from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import Layout
from hookkeeper.providers.scheme import Scheme


class Square(Described):
    title = "Square"
    lifecycles: ClassVar = {
        "payment": {
            "PENDING": ("APPROVED", "COMPLETED", "CANCELED", "FAILED"),
            "APPROVED": ("COMPLETED", "CANCELED", "FAILED"),
        },
        "refund": {"PENDING": ("COMPLETED", "REJECTED", "FAILED")},
    }
    scheme = Scheme(header="x-square-hmacsha256-signature", signed="{url}{body}", encoding="base64")
    layout = Layout(
        event_id=["event_id"],
        type=["type"],
        created_at="created_at",
        environment="header:square-environment",
        account="merchant_id",
        api_version="header:square-version",
        object="data.object.*|data",
        object_type="data.type",
        object_id="data.object.*.id|data.id",  # A booking's `data.id` ends in its version.
        status="data.object.*.status|data.object.*.state",
        updated_at="data.object.*.updated_at",
        version="data.object.*.version",
        amount="data.object.*.amount_money.amount",
        currency="data.object.*.amount_money.currency",
    )

    def identify(self, payload: Any, headers: Headers, body: bytes) -> Identity:
        identity = super().identify(payload, headers, body)
        if identity.object_type in ("order_created", "order_updated"):
            identity.object_type = "order"
        elif identity.object_type == "refund" and identity.type.startswith("terminal."):
            identity.object_type = "terminal_refund"
        return identity

    def snapshot(self, payload: Any, headers: Headers) -> Snapshot | None:
        identity = self.identify(payload, headers, b"")
        snapshot = self.layout.snapshot(payload, headers, identity)
        if snapshot and identity.type.startswith("dispute.evidence."):
            snapshot.created = snapshot.deleted = False  # The object is the dispute.
        return snapshot
