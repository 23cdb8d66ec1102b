"""Words every failure: one JSON format for programs, a page for people."""

from flask import Flask, Response, make_response, render_template, request, session
from flask_wtf.csrf import CSRFError
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from werkzeug import exceptions
from werkzeug.exceptions import HTTPException

from hookkeeper import logs
from hookkeeper.dashboard.access import limits, sessions, site
from hookkeeper.errors import Conflict, UserError

CODES = {
    400: "invalid",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    410: "gone",
    411: "length_required",
    413: "too_large",
    500: "internal",
    503: "unavailable",
}
_PLAIN = {
    404: "There is nothing at this address.",
    405: "This address does not take that method.",
    413: f"A request may have up to {limits.MAX_BODY_BYTES // 1024} KiB.",
    500: "Something went wrong on our side. Try again; the server's log says where.",
}


def install(app: Flask) -> None:
    app.register_error_handler(HTTPException, _answer)
    app.register_error_handler(UserError, lambda error: _answer(exceptions.BadRequest(str(error))))
    app.register_error_handler(Conflict, lambda error: _answer(exceptions.Conflict(str(error))))
    app.register_error_handler(CSRFError, _stale_form)
    app.register_error_handler(OperationalError, _database_is_down)
    app.register_error_handler(PoolTimeout, _database_is_down)


def _answer(error: HTTPException) -> Response:
    status, message = error.code or 500, error.description
    if message == type(error).description:
        message = _PLAIN.get(status, message)
    if site.for_programs():
        response = make_response(
            {"error": {"code": CODES.get(status, "error"), "message": message}}
        )
    elif "HX-Request" in request.headers or request.path.startswith(("/hooks/", "/static/")):
        response = Response(message, mimetype="text/plain")
    else:
        response = make_response(
            render_template(
                "access/error.html", status=status, title=error.name.capitalize(), message=message
            )
        )
    response.status_code = status
    response.headers.extend(item for item in error.get_headers() if item[0] != "Content-Type")
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _stale_form(_error: CSRFError) -> Response:
    advice = "This page is out of date, so nothing was changed. Reload it and try again."
    if sessions.cookie_name() not in request.cookies:
        where = f" at {site.base_url()}" if site.is_https() else ""
        advice = f"The browser sent no cookie. Open the dashboard{where} with cookies allowed."
    return _answer(exceptions.BadRequest(advice))


def _database_is_down(error: Exception) -> Response:
    logs.log.error("the database did not answer", **logs.blame(error))
    session.pop("_user_id", None)  # Or the error page would ask the database who is signed in.
    message = "The database is not answering. Try again in a moment."
    return _answer(exceptions.ServiceUnavailable(message, retry_after=5))
