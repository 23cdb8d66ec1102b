"""Hookkeeper's side of the work. `peers/baseline.py` has the baseline's."""

from benchmarks import work
from hookkeeper import Context, Event, handler


@handler("stripe", "charge.succeeded")
def fulfil(event: Event, ctx: Context) -> None:
    charge = event.object
    key = charge["id"]
    if work.KIND == "timed":
        work.write_note(key)
    ctx.ledger.post(key, charge["amount"], charge["currency"])
    if work.KIND == "once":
        ctx.once("send-receipt", key, lambda _idempotency_key: work.write_note(key))
    elif work.KIND == "once_in":
        ctx.once_in(work.shop_engine(), "grant-access", key, lambda db: work.grant_access(db, key))
