"""OpenID Connect's code flow, with PKCE. Authlib is heavy, so import this only when it is used."""

from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask import current_app, request
from flask.typing import ResponseReturnValue
from joserfc.errors import JoseError
from requests import RequestException

from hookkeeper import logs
from hookkeeper.errors import UserError
from hookkeeper.operations import sign_in
from hookkeeper.settings.dashboard import Oidc, Role
from hookkeeper.store.tables.access import User
from hookkeeper.text import as_key

_FAILURES = (AuthlibBaseError, JoseError, RequestException, ValueError)
_ADVICE = {
    "access_denied": "The identity provider did not let you in.",
    "mismatching_state": "That sign-in has expired, or began in another browser. Try again.",
    "mismatching_issuer": "The identity provider names another issuer than dashboard.oidc.issuer.",
    "invalid_client": "The identity provider refused dashboard.oidc.client_id or client_secret.",
    "invalid_scope": "The identity provider refused one of dashboard.oidc.scopes.",
}


def begin(settings: Oidc, callback_url: str) -> ResponseReturnValue:
    try:
        response: ResponseReturnValue = _client(settings).authorize_redirect(callback_url)
    except _FAILURES as error:
        raise _explained(error) from None
    return response


def finish(settings: Oidc) -> User:
    try:
        claims = _claims(settings)
    except _FAILURES as error:
        raise _explained(error) from None
    if not isinstance(email := claims.get("email"), str):
        raise UserError("The identity provider sent no email. Allow the `email` scope.")
    return sign_in.by_identity(
        as_key(f"{claims['iss']} {claims['sub']}"),
        email,
        claims.get("email_verified") in (True, "true"),
        _role(settings, claims.get(settings.groups_claim)),
    )


def _claims(settings: Oidc) -> dict[str, Any]:
    client = _client(settings)
    token = client.authorize_access_token()
    if "id_token" not in token:
        raise UserError("The identity provider sent no ID token. Allow the `openid` scope.")
    claims = dict(token["userinfo"])
    # Some providers keep the ID token small, and give the rest on request.
    if {"email", settings.groups_claim} - claims.keys() and (
        "userinfo_endpoint" in client.server_metadata
    ):
        claims = dict(client.userinfo(token=token)) | claims
    return claims


def _role(settings: Oidc, claim: object) -> Role | None:
    groups = claim if isinstance(claim, list) else [claim]
    highest_first: dict[Role, list[str]] = {
        "admin": settings.admin_groups,
        "operator": settings.operator_groups,
        "viewer": settings.viewer_groups,
    }
    return next((r for r, names in highest_first.items() if any(g in names for g in groups)), None)


def _client(settings: Oidc) -> Any:
    """Kept, since it holds the provider's metadata and keys."""
    made_for, client = current_app.extensions.get("oidc", (None, None))
    if made_for is not settings:
        client = OAuth(current_app).register(
            "oidc",
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.scopes])),
                "code_challenge_method": "S256",
                "default_timeout": 10,
            },
        )
        current_app.extensions["oidc"] = settings, client
    return client


def _explained(error: Exception) -> UserError:
    """In our own words only: anyone can put an error's text in the callback's address."""
    if "error" not in request.args:
        logs.log.warning("single sign-on failed", **logs.blame(error))
    if isinstance(error, RequestException):
        return UserError("The identity provider did not answer as expected. Try again.")
    unknown = "The identity provider's answer could not be accepted. Try again."
    return UserError(_ADVICE.get(getattr(error, "error", ""), unknown))
