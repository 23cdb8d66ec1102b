"""Lets a request through only if its view has declared a role, and the caller has it."""

from urllib.parse import urlsplit

from flask import Flask, Request, Response, abort, current_app, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, current_user
from flask_wtf import CSRFProtect

from hookkeeper.dashboard.access import roles, sessions, site
from hookkeeper.dashboard.access.roles import Caller
from hookkeeper.operations import tokens
from hookkeeper.store import users

_OPEN_BLUEPRINTS = ("receiver", "health")


def install(app: Flask) -> None:
    app.config.update(
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,  # The token lasts as long as its session.
        WTF_CSRF_SSL_STRICT=False,  # It needs a Referer, and a proxy that keeps the Host.
        # Not a secret: what protects is the value signed, which comes from the session's own.
        WTF_CSRF_SECRET_KEY="csrf",
        SESSION_PROTECTION=None,
        PROVIDE_AUTOMATIC_OPTIONS=False,
    )
    CSRFProtect(app)
    logins = LoginManager(app)
    logins.user_loader(_user)
    logins.request_loader(_token_holder)
    app.before_request(_check)


def is_open() -> bool:
    """Deliveries prove themselves by their signatures. The rest of these hold nothing private."""
    return request.blueprint in _OPEN_BLUEPRINTS or request.endpoint == "static"


def _check() -> ResponseReturnValue | None:
    if is_open() or request.path.startswith("/hooks/"):
        return None
    if not site.for_programs():
        sessions.resume()
    if not request.endpoint:
        return None  # Flask goes on to answer 404 or 405.
    role = roles.declared(current_app.view_functions[request.endpoint])
    if role is None:
        abort(403, "This route declares no role, so nobody may use it.")
    if role != roles.PUBLIC:
        if not current_user.is_authenticated:
            return _ask_to_sign_in()
        roles.require(role)
    if not site.for_programs():
        current_app.extensions["csrf"].protect()
    return None


def _ask_to_sign_in() -> ResponseReturnValue:
    if site.for_programs():
        abort(401, "Send an active token as `Authorization: Bearer TOKEN`.")
    if "HX-Request" in request.headers:
        return Response(
            status=401, headers={"HX-Redirect": _login_url(request.headers.get("HX-Current-URL"))}
        )
    return redirect(_login_url(request.url if request.method == "GET" else request.referrer))


def _login_url(back_to: str | None) -> str:
    try:
        target = urlsplit(back_to or "/")._replace(scheme="", netloc="").geturl()
    except ValueError:
        target = "/"
    return url_for("sign_in.login", next=None if target == "/" else target)


def _user(user_id: int) -> Caller | None:
    user = users.find(id=user_id)
    return Caller(user.id, user.email, user.role) if user else None


def _token_holder(request: Request) -> Caller | None:
    scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
    if site.for_programs() and scheme.lower() == "bearer":
        holder = tokens.recognise(secret.strip())
        return Caller(None, f"token:{holder[0]}", holder[1]) if holder else None
    return None
