"""The same endpoint as a Flask view, for test clients and for other WSGI servers."""

from flask import Blueprint, Response, request
from sqlalchemy.exc import SQLAlchemyError

from hookkeeper import clock, logs
from hookkeeper.providers import Refusal, Reply, Request
from hookkeeper.receiver import gate
from hookkeeper.settings import Source, current_settings

blueprint = Blueprint("receiver", __name__)


@blueprint.route("/hooks/<name>", methods=["GET", "POST"], strict_slashes=False)
def receive(name: str) -> Response:
    source = current_settings().sources.get(name)
    try:
        reply = _deliver(source) if source else gate.UNKNOWN_SOURCE
    except SQLAlchemyError as error:
        logs.log.error("deliveries were not stored", **logs.blame(error))
        reply = gate.NOT_STORED
    return Response(reply.body, reply.status, reply.headers, content_type=reply.content_type)


def _deliver(source: Source) -> Reply:
    try:
        reply, arrivals = gate.judge(source, _signed_request(source), clock.now())
    except Refusal as refusal:
        gate.commit([], [source.name])
        return gate.refuse(refusal)
    gate.commit(arrivals)
    return reply


def _signed_request(source: Source) -> Request:
    gate.check_size(source, request.content_length or 0)
    request.max_content_length = source.max_body_bytes + 1  # Werkzeug cuts at its limit silently.
    body = request.get_data()
    gate.check_size(source, len(body))
    base = current_settings().public_url or request.host_url
    url = base.rstrip("/") + request.environ.get("RAW_URI", request.full_path.removesuffix("?"))
    headers = {name.lower(): value for name, value in request.headers}
    return Request(request.method, url, headers, body)
