"""Refuses, once for every view, the input that no database can take."""

from flask import Flask, abort, request
from werkzeug.routing import IntegerConverter

from hookkeeper.dashboard.access import guard

MAX_BODY_BYTES = 256 * 1024


class _RowId(IntegerConverter):
    regex = "[0-9]{1,18}"


def install(app: Flask) -> None:
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.url_map.converters["int"] = _RowId
    app.before_request(_check)


def _check() -> None:
    if guard.is_open() or not request.endpoint:
        return
    if (request.content_length or 0) > MAX_BODY_BYTES:
        abort(413)
    if request.content_length is None and "Transfer-Encoding" in request.headers:
        abort(411, "Send the body with a Content-Length.")  # Werkzeug would drop or cut it.
    try:
        request.query_string.decode()
    except UnicodeDecodeError:
        abort(400, "The address is not valid UTF-8.")
    request.get_data()  # Kept, so that a body sent as a form by mistake is still there to read.
    values = [value for _name, value in request.values.items(multi=True)]
    if any("\0" in text for text in (request.path, *request.values, *values)):
        abort(400, "The request holds a NUL character.")
