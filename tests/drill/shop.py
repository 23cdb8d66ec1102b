"""The shop under drill. Only Hookkeeper guards it against repeats, so any repeat shows."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from hookkeeper import handler

CREDITS = sa.Table(
    "credits", sa.MetaData(), sa.Column("invoice", sa.Text), sa.Column("amount", sa.Integer)
)
ROOT = Path(__file__).resolve().parents[2]


class Shop:
    """A `careless` one credits without `once_in`, which is right as long as nothing crashes."""

    def __init__(self, folder, database_url, careless):
        self.arguments = (str(folder), database_url, careless)
        self.careless = careless
        self.engine = sa.create_engine(database_url, pool_pre_ping=True)
        self.receipts = Path(folder, "receipts")
        self.crashes = Path(folder, "crashes")

    def create(self):
        CREDITS.create(self.engine)
        self.receipts.touch()
        self.crashes.mkdir()

    def handler_module(self):
        return (
            f"import sys; sys.path.insert(0, {str(ROOT)!r})\n"
            f"from {__name__} import Shop; Shop{self.arguments!r}.declare()\n"
        )

    def declare(self):
        handler("stripe", "invoice.paid", "invoice.payment_succeeded")(self.fulfil)

    def fulfil(self, event, ctx):
        invoice = event.object
        ctx.ledger.post(invoice["id"], invoice["amount_paid"], invoice["currency"])
        if not self.careless:
            ctx.once_in(self.engine, "credit", invoice["id"], lambda db: self.credit(db, invoice))
        elif event.type == "invoice.paid":
            with self.engine.begin() as connection:
                self.credit(connection, invoice)
        if event.type == "invoice.paid":
            self.crash_once(invoice, "after-credit")
        ctx.once("send-receipt", invoice["id"], lambda key: self.send_receipt(invoice, key))

    def credit(self, connection, invoice):
        connection.execute(CREDITS.insert(), {"invoice": invoice["id"], "amount": invoice["total"]})
        self.crash_once(invoice, "inside-once-in")

    def send_receipt(self, invoice, idempotency_key):
        """Stand in for a mail service, which sends once for each key."""
        with self.receipts.open("a") as receipts:
            receipts.write(f"{invoice['id']} {idempotency_key}\n")
        self.crash_once(invoice, "inside-once")

    def crash_once(self, invoice, point):
        """Die between an action and its marker, the first time that this invoice gets here."""
        if invoice["metadata"]["crash"] == point:
            with suppress(FileExistsError):
                (self.crashes / invoice["id"]).touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)

    def credited(self):
        with self.engine.connect() as connection:
            return [tuple(row) for row in connection.execute(CREDITS.select())]

    def receipts_asked_for(self):
        return [tuple(line.split()) for line in self.receipts.read_text().splitlines()]
