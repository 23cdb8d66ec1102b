"""Signing in and out, and the pages behind one-time links."""

import re

from flask import Blueprint, abort, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user

from hookkeeper.dashboard.access import public, requires, sessions, site
from hookkeeper.errors import UserError
from hookkeeper.operations import links, passwords, sign_in
from hookkeeper.settings import current_settings
from hookkeeper.store import users

blueprint = Blueprint("sign_in", __name__)

_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f\x7f]*")


@blueprint.route("/login", methods=["GET", "POST"])
@public
def login() -> ResponseReturnValue:
    if request.method != "POST":
        return redirect(_destination()) if current_user.is_authenticated else _login_page()
    email, password = request.form.get("email", ""), request.form.get("password", "")
    try:
        sessions.start(sign_in.by_password(email, password, site.client_address()))
    except passwords.TooManyGuesses as error:
        return _login_page(error), 429, {"Retry-After": str(error.seconds)}
    except UserError as error:
        return _login_page(error), 401
    return redirect(_destination())


@blueprint.get("/login/oidc")
@public
def begin_oidc() -> ResponseReturnValue:
    settings = current_settings().dashboard.oidc or abort(404)
    from hookkeeper.dashboard.access import oidc

    try:
        response = oidc.begin(settings, site.base_url() + url_for(".finish_oidc"))
    except UserError as error:
        return _login_page(error), 503
    session["next"] = _destination()
    return response


@blueprint.get("/login/oidc/callback")
@public
def finish_oidc() -> ResponseReturnValue:
    settings = current_settings().dashboard.oidc or abort(404)
    from hookkeeper.dashboard.access import oidc

    destination = session.pop("next", "/")
    try:
        sessions.start(oidc.finish(settings))
    except UserError as error:
        return _login_page(error, destination), 401
    return redirect(destination)


@blueprint.post("/logout")
@requires("viewer")
def logout() -> ResponseReturnValue:
    sessions.end()
    return redirect(url_for(".login"))


@blueprint.route("/setup", methods=["GET", "POST"], defaults={"for_admin": True})
@blueprint.route("/welcome", methods=["GET", "POST"], defaults={"for_admin": False})
@public
def use_link(for_admin: bool) -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("access/link.html", for_admin=for_admin)
    code, email, password = (request.form.get(name, "") for name in ("code", "email", "password"))
    try:
        sessions.start(links.redeem(code, email, password))
    except UserError as error:
        return render_template("access/link.html", for_admin=for_admin, error=error), 400
    return redirect("/")


def _login_page(error: Exception | None = None, destination: str = "") -> str:
    oidc = current_settings().dashboard.oidc
    return render_template(
        "access/login.html",
        error=error,
        destination=destination or _destination(),
        sso_label=oidc and oidc.label,
        no_users=not users.find(),
    )


def _destination() -> str:
    """Where they were going, unless it is another site."""
    wanted = request.values.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else "/"
