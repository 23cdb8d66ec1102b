"""EasyPost."""

from typing import ClassVar
from unicodedata import normalize

from hookkeeper.providers.described import Described
from hookkeeper.providers.keys import Key
from hookkeeper.providers.layout import Layout
from hookkeeper.providers.scheme import Scheme


class EasyPost(Described):
    title = "EasyPost"
    lifecycles: ClassVar = {
        "Tracker": {
            "unknown": ("pre_transit",),
            "pre_transit": ("in_transit", "cancelled"),
            "in_transit": ("out_for_delivery", "available_for_pickup", "return_to_sender"),
            "out_for_delivery": ("in_transit", "delivered", "failure"),
            "available_for_pickup": ("delivered", "return_to_sender"),
        }
    }
    secret_headers = frozenset({"x-hmac-signature-v2"})
    scheme = Scheme(header="x-hmac-signature", prefix="hmac-sha256-hex=")
    layout = Layout(
        event_id=["id"],
        type=["description"],
        created_at="created_at",
        environment="mode",
        account="user_id",
        object="result",
        object_type="result.object",
        object_id="result.id",
        status="result.status",
        updated_at="result.updated_at",
    )

    def key(self, secret: str) -> Key:
        return super().key(normalize("NFKD", secret))
