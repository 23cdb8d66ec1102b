"""The simulated shop's handlers, written as a real shop's would be."""

import os

import httpx
import sqlalchemy as sa

from hookkeeper import Context, Event, PermanentError, handler
from hookkeeper.demo.shop import payments

SOURCE = "simulated-stripe"

shop_database = sa.create_engine(os.environ["DEMO_SHOP_DATABASE_URL"])
shop = httpx.Client(base_url=os.environ["DEMO_SHOP_URL"], trust_env=False)


class MailServiceDown(Exception):
    pass


@handler(SOURCE, "charge.succeeded", name="book-payment")
def book_payment(event: Event, ctx: Context) -> None:
    charge = event.object
    payment = {name: charge[name] for name in ("created", "amount", "currency")}
    insert = payments.insert().values(charge_id=charge["id"], **payment)
    ctx.ledger.post(charge["id"], charge["amount"], charge["currency"])
    ctx.once_in(shop_database, "book-payment", charge["id"], lambda db: db.execute(insert))


@handler(SOURCE, "charge.succeeded", name="send-receipt")
def send_receipt(event: Event, ctx: Context) -> None:
    def send(idempotency_key: str) -> None:
        mail = {"to": event.object["billing_details"]["email"], "template": "receipt"}
        reply = shop.post("/mail", json=mail, headers={"Idempotency-Key": idempotency_key})
        if reply.is_error:
            raise MailServiceDown(f"The simulated mail service answered {reply.status_code}.")

    ctx.once("send-receipt", event.object["id"], send)


@handler(SOURCE, "charge.refunded", name="book-refund")
def book_refund(event: Event, ctx: Context) -> None:
    charge = event.object
    refunded = charge["amount_refunded"]  # This shop refunds a charge only once, and in full.
    update = payments.update().filter_by(charge_id=charge["id"]).values(amount_refunded=refunded)

    def book(db: sa.Connection) -> None:
        if db.execute(update).rowcount == 0:
            raise LookupError("The payment is not booked yet.")

    ctx.ledger.post(charge["id"], -refunded, charge["currency"], action="refund")
    ctx.once_in(shop_database, "book-refund", charge["id"], book)


@handler(SOURCE, "invoice.paid", "invoice.payment_succeeded", name="extend-plan")
def extend_plan(event: Event, ctx: Context) -> None:
    invoice = event.object
    if invoice["customer"] is None:
        raise PermanentError("The invoice has no customer.")

    def extend(idempotency_key: str) -> None:
        plan = {"customer": invoice["customer"]}
        shop.post(
            "/plans", json=plan, headers={"Idempotency-Key": idempotency_key}
        ).raise_for_status()

    ctx.ledger.post(invoice["id"], invoice["amount_paid"], invoice["currency"])
    ctx.once("extend-plan", invoice["id"], extend)
