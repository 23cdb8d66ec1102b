"""Where admins manage API tokens."""

from typing import Any

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper.dashboard.access import actor, forms, requires
from hookkeeper.errors import UserError
from hookkeeper.operations import tokens
from hookkeeper.store import tokens as stored

blueprint = Blueprint("tokens", __name__, url_prefix="/tokens")


@blueprint.get("")
@requires("admin")
def index() -> str:
    return _page()


@blueprint.post("")
@requires("admin")
def create() -> str:
    """Not a redirect, since a flashed message would put the secret in the database."""
    days = request.form.get("days", 0, int) if request.form.get("days") else None
    token, secret = tokens.create(request.form.get("name", ""), forms.chosen_role(), actor(), days)
    return _page(created=token, secret=secret)


@blueprint.post("/<int:token_id>/revoke")
@requires("admin")
def revoke(token_id: int) -> ResponseReturnValue:
    token = stored.get(token_id) or abort(404)
    tokens.revoke(token, actor())
    flash(f"The token {token.name} is revoked.")
    return redirect(url_for(".index"))


@blueprint.errorhandler(UserError)
def _refused(error: UserError) -> ResponseReturnValue:
    return _page(error=error), 400


def _page(**extra: Any) -> str:
    return render_template("access/tokens.html", tokens=stored.newest_first(), **extra)
