"""Where admins manage users."""

from typing import Any

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper.dashboard.access import actor, forms, requires, site
from hookkeeper.errors import UserError
from hookkeeper.operations import links, users
from hookkeeper.store import users as stored

blueprint = Blueprint("users", __name__, url_prefix="/users")


@blueprint.get("")
@requires("admin")
def index() -> str:
    return _page()


@blueprint.post("")
@requires("admin")
def add() -> str:
    return _page_with_link(
        users.add(request.form.get("email", ""), forms.chosen_role(), actor()).email
    )


@blueprint.post("/<int:user_id>/password-link")
@requires("admin")
def password_link(user_id: int) -> str:
    return _page_with_link(_email(user_id))


@blueprint.post("/<int:user_id>/role")
@requires("admin")
def set_role(user_id: int) -> ResponseReturnValue:
    user = users.set_role(_email(user_id), forms.chosen_role(), actor())
    flash(f"{user.email} now has the {user.role} role.")
    return redirect("/" if user.email == actor() else url_for(".index"))


@blueprint.post("/<int:user_id>/remove")
@requires("admin")
def remove(user_id: int) -> ResponseReturnValue:
    email = _email(user_id)
    users.remove(email, actor())
    flash(f"{email} is removed and signed out.")
    return redirect(url_for(".index"))


@blueprint.errorhandler(UserError)
def _refused(error: UserError) -> ResponseReturnValue:
    return _page(error=error), 400


def _email(user_id: int) -> str:
    return (stored.find(id=user_id) or abort(404, "That user has been removed.")).email


def _page_with_link(email: str) -> str:
    """Not a redirect, since a flashed message would put the link in the database."""
    link = links.for_password(site.base_url(), email, actor())
    return _page(link=link, link_email=email, link_hours=links.PASSWORD_HOURS)


def _page(**extra: Any) -> str:
    return render_template("access/users.html", users=stored.everyone(), **extra)
