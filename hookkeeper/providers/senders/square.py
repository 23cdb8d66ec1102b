"""Square signs the URL, exactly as it was registered, and the body."""

from typing import ClassVar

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
        object_id="data.id",
        status="data.object.*.status|data.object.*.state",
        updated_at="data.object.*.updated_at",
        version="data.object.*.version",
        amount="data.object.*.amount_money.amount",
        currency="data.object.*.amount_money.currency",
    )
