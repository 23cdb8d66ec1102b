"""A user's own account."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper.dashboard.access import actor, requires, sessions, site
from hookkeeper.errors import UserError
from hookkeeper.operations import passwords, users

blueprint = Blueprint("account", __name__)


@blueprint.route("/account", methods=["GET", "POST"])
@requires("viewer")
def account() -> ResponseReturnValue:
    if request.method != "POST":
        return _page()
    current, new = request.form.get("current", ""), request.form.get("password", "")
    try:
        if new != request.form.get("repeated"):
            raise UserError("The two new passwords differ.")
        sessions.start(users.change_own_password(actor(), current, new, site.client_address()))
    except passwords.TooManyGuesses as error:
        return _page(error), 429
    except UserError as error:
        return _page(error), 400
    flash("Your password is changed, and your other sessions have ended.")
    return redirect(url_for(".account"))


def _page(error: Exception | None = None) -> str:
    return render_template("access/account.html", user=users.named(actor()), error=error)
