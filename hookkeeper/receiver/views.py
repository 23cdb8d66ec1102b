"""The same endpoint as a Flask view, for test clients and for other WSGI servers."""

from flask import Blueprint, Response, current_app, request
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import ClientDisconnected

from hookkeeper import clock, logs
from hookkeeper.processing.deliveries import Delivery
from hookkeeper.providers import Refusal, Reply
from hookkeeper.receiver.gate import (
    CUT_SHORT,
    NOT_STORED,
    UNKNOWN_SOURCE,
    check_size,
    gate_of,
    refuse,
)
from hookkeeper.settings import Source, current_settings

blueprint = Blueprint("receiver", __name__)


@blueprint.route("/hooks/<name>", methods=["GET", "POST"], strict_slashes=False)
def receive(name: str) -> Response:
    source = current_settings().sources.get(name)
    try:
        reply = _deliver(source) if source else UNKNOWN_SOURCE
    except SQLAlchemyError as error:
        logs.log.error("deliveries were not stored", **logs.blame(error))
        reply = NOT_STORED
    return Response(reply.body, reply.status, reply.headers, content_type=reply.content_type)


def _deliver(source: Source) -> Reply:
    gate = gate_of(current_app)
    delivery = Delivery(
        request.method,
        request.scheme,
        request.environ.get("RAW_URI", request.full_path.removesuffix("?")),
        {name.lower(): value for name, value in request.headers},
        request.remote_addr or "",
    )
    try:
        delivery.body = _body(source.max_body_bytes)
        reply, arrivals = gate.judge(source, delivery, clock.now())
    except Refusal as refusal:
        gate.refusals.note(source, delivery, refusal, clock.now())
        gate.refusals.write()
        return refuse(refusal)
    if arrivals:
        gate.commit(arrivals)
    return reply


def _body(limit: int) -> bytes:
    check_size(limit, declared := request.content_length or 0)
    request.max_content_length = limit + 1  # Werkzeug cuts at its limit silently.
    try:
        body = request.get_data()
    except ClientDisconnected:
        body = b""
    check_size(limit, len(body))
    if len(body) < declared:
        raise Refusal("upload", CUT_SHORT, 400)
    return body
