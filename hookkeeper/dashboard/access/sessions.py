"""Flask's session, kept in the database. The cookie is only a random secret, so no key signs it."""

from copy import deepcopy
from typing import Any, cast

from flask import Flask, Request, Response, current_app, request, session
from flask.sessions import SecureCookieSession, SessionInterface, SessionMixin
from flask_login import login_user, logout_user

from hookkeeper.dashboard.access import site
from hookkeeper.dashboard.access.roles import Caller
from hookkeeper.operations import sign_in
from hookkeeper.settings import current_settings
from hookkeeper.store import sessions
from hookkeeper.store.database import transaction
from hookkeeper.store.tables.access import User
from hookkeeper.text import digest

_ANONYMOUS_SECONDS = 15 * 60
_NOT_STORED = ("csrf_token", "_user_id", "_fresh", "_id")


class _Session(SecureCookieSession):
    secret: str | None = None
    """None where the guard did not `resume`. There, no cookie is read or set."""
    stored: dict[str, Any] | None = None
    """None for a visitor who has no row, as none is needed to show the sign-in form."""

    def become(self, secret: str, stored: dict[str, Any] | None) -> None:
        self.secret, self.stored = secret, stored
        self.clear()
        # A copy, since Flask appends to its list of flashed messages in place.
        self.update(deepcopy(stored or {}), csrf_token=digest("csrf", secret).hex())


class _Interface(SessionInterface):
    def open_session(self, app: Flask, request: Request) -> _Session:
        return _Session()

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        assert isinstance(session, _Session)
        if not session.secret:
            return
        data = {key: value for key, value in session.items() if key not in _NOT_STORED}
        if data != (session.stored or {}):
            with transaction():
                if session.stored is None:
                    session.secret = sessions.start(None, _ANONYMOUS_SECONDS)
                sessions.save(session.secret, data)
        if session.secret != request.cookies.get(cookie_name()):
            secure = site.is_https()
            response.set_cookie(
                cookie_name(), session.secret, secure=secure, httponly=True, samesite="Lax"
            )


def install(app: Flask) -> None:
    app.session_interface = _Interface()


def cookie_name() -> str:
    if "cookie_name" not in current_app.extensions:
        current_app.extensions["cookie_name"] = sessions.cookie_name()
    return str(current_app.extensions["cookie_name"])


def resume() -> None:
    secret = request.cookies.get(cookie_name()) or sessions.new_secret()
    row = sessions.find(secret)
    _current().become(secret, row.data if row else None)
    if row and row.user_id:
        session["_user_id"] = row.user_id


def start(user: User) -> None:
    """Sign in under a new secret, so that one planted beforehand is worth nothing."""
    seconds = current_settings().dashboard.session_hours * 3600
    secret = sign_in.start_session(user, seconds, site.client_address())
    end()
    _current().become(secret, {})
    login_user(Caller(user.id, user.email, user.role))


def end() -> None:
    with transaction():
        sessions.end(_current().secret or "")
    logout_user()
    _current().become(sessions.new_secret(), None)


def _current() -> _Session:
    return cast(_Session, session)
