"""Paddle Billing."""

from typing import ClassVar

from hookkeeper.providers.described import Described
from hookkeeper.providers.layout import Layout
from hookkeeper.providers.scheme import Scheme


class Paddle(Described):
    title = "Paddle"
    lifecycles: ClassVar = {
        "transaction": {
            "draft": ("ready", "canceled"),
            "ready": ("billed", "paid", "canceled"),
            "billed": ("paid", "past_due", "canceled"),
            "past_due": ("paid", "canceled"),
            "paid": ("completed",),
        },
        "subscription": {
            "trialing": ("active", "past_due", "paused", "canceled"),
            "active": ("past_due", "paused", "canceled"),
            "past_due": ("active", "paused", "canceled"),
            "paused": ("active", "canceled"),
        },
    }
    scheme = Scheme(
        header="paddle-signature",
        signed="{timestamp}:{body}",
        separator=";",
        prefix="h1=",
        timestamp_prefix="ts=",
        window=300,  # Paddle's libraries allow 5, which any delay or drift would use up.
    )
    layout = Layout(
        event_id=["event_id"],
        type=["event_type"],
        created_at="occurred_at",
        object="data",
        object_id="data.id",
        status="data.status",
        amount="data.details.totals.grand_total|data.totals.total",
        currency="data.currency_code",
    )
