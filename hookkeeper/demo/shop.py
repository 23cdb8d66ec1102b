"""The simulated shop: a table of payments, a mail service and an endpoint for forwarded events."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from hookkeeper.demo.http_double import Answered, Asked, HttpDouble

payments = sa.Table(
    "payments",
    sa.MetaData(),
    sa.Column("charge_id", sa.Text),
    sa.Column("created", sa.Integer),
    sa.Column("amount", sa.Integer),
    sa.Column("currency", sa.Text),
    sa.Column("amount_refunded", sa.Integer, default=0),
)


class Shop(HttpDouble):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.database_url = f"sqlite:///{folder / 'shop.db'}"
        self.engine = sa.create_engine(self.database_url, poolclass=sa.NullPool)
        payments.create(self.engine)
        self.mail_is_down = False

    def route(self, asked: Asked) -> Answered:
        if asked.path == "/mail" and self.mail_is_down:
            return self.error(503)
        return Answered({"accepted": True})

    def enter_by_hand(self, **payment: Any) -> None:
        with self.engine.begin() as connection:
            connection.execute(payments.insert(), payment)
