"""Hookkeeper's stack used the usual way: a Flask view, one ORM commit and one RQ job per event.

It has its best settings: the verifier that builds no Stripe objects, one commit per job, upserts
in place of reads, no stored job results and no logging.
"""

import json
import os
from datetime import UTC, datetime
from functools import cache

import requests
import sqlalchemy as sa
from flask import Flask, request
from flask_sqlalchemy import SQLAlchemy
from redis import Redis
from rq import Queue, SimpleWorker
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Mapped, mapped_column
from standardwebhooks import Webhook
from stripe import SignatureVerificationError, WebhookSignature

from benchmarks import work

app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = os.environ["BENCH_DATABASE_URL"]
db = SQLAlchemy(app, session_options={"expire_on_commit": False})
queue = Queue(connection=Redis.from_url(os.environ["BENCH_REDIS_URL"]))
with app.app_context():
    work.make_durable(db.engine)
    insert = {"sqlite": sqlite, "postgresql": postgresql}[db.engine.name].insert


class Event(db.Model):
    id: Mapped[str] = mapped_column(primary_key=True)
    type: Mapped[str]
    body: Mapped[str]
    received_at: Mapped[datetime]
    is_done: Mapped[bool] = mapped_column(default=False)


class Record(db.Model):
    id: Mapped[str] = mapped_column(primary_key=True)
    as_of: Mapped[int]
    data: Mapped[dict] = mapped_column(sa.JSON)


class LedgerEntry(db.Model):
    reference: Mapped[str] = mapped_column(primary_key=True)
    amount: Mapped[int]
    currency: Mapped[str]


class Effect(db.Model):
    key: Mapped[str] = mapped_column(primary_key=True)


_record = insert(Record.__table__)
UPSERT_RECORD = _record.on_conflict_do_update(
    index_elements=["id"],
    set_={"as_of": _record.excluded.as_of, "data": _record.excluded.data},
    where=Record.as_of <= _record.excluded.as_of,
)
POST_ENTRY = insert(LedgerEntry.__table__).on_conflict_do_nothing()
MARK_EFFECT = insert(Effect.__table__).on_conflict_do_nothing().returning(Effect.__table__.c.key)


@app.post("/hooks/stripe")
def receive():
    body = request.get_data(as_text=True)
    signature = request.headers.get("Stripe-Signature", "")
    try:
        WebhookSignature.verify_header(body, signature, os.environ["BENCH_SECRET"], tolerance=300)
    except SignatureVerificationError:
        return "", 400
    payload = json.loads(body)
    event = Event(id=payload["id"], type=payload["type"], body=body, received_at=datetime.now(UTC))
    db.session.add(event)
    try:
        db.session.commit()
    except IntegrityError:
        return "", 200
    queue.enqueue(process, event.id, result_ttl=0)
    return "", 200


def process(event_id: str) -> None:
    event = db.session.get_one(Event, event_id)
    payload = json.loads(event.body)
    charge = payload["data"]["object"]
    key = charge["id"]

    # The shop's work comes before our own writes, so that it does not hold SQLite's write lock.
    if work.KIND == "timed":
        work.write_note(key)
    elif work.KIND == "once":
        send_receipt_once(key)
    elif work.KIND == "once_in":
        grant_access_once(key)
    elif work.KIND == "forward":
        forward(event)

    db.session.execute(UPSERT_RECORD, {"id": key, "as_of": payload["created"], "data": charge})
    entry = {"reference": key, "amount": charge["amount"], "currency": charge["currency"]}
    db.session.execute(POST_ENTRY, entry)
    event.is_done = True
    db.session.commit()


def send_receipt_once(key: str) -> None:
    if db.session.get(Effect, key) is None:
        work.write_note(key)
        db.session.add(Effect(key=key))


def grant_access_once(key: str) -> None:
    with work.shop_engine().begin() as connection:
        if connection.execute(MARK_EFFECT, {"key": key}).first():
            work.grant_access(connection, key)


def forward(event: Event) -> None:
    now = datetime.now(UTC)
    signer = Webhook(os.environ["BENCH_DESTINATION_SECRET"])
    headers = {
        "content-type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(event.id, now, event.body),
    }
    url = os.environ["BENCH_DESTINATION_URL"]
    http().post(url, data=event.body.encode(), headers=headers, timeout=30).raise_for_status()


@cache
def http() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # Looking for proxies costs more than the request.
    return session


def create_tables() -> None:
    with app.app_context():
        db.create_all()
    Effect.__table__.create(work.shop_engine())


def run_worker() -> None:
    with app.app_context():
        SimpleWorker([queue], connection=queue.connection).work(logging_level="WARNING")
