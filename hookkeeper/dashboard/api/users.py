from flask import Blueprint

from hookkeeper.dashboard.access import actor, site
from hookkeeper.dashboard.api.base import Input, Items, Reply, Time, endpoint, found
from hookkeeper.operations import links, users
from hookkeeper.settings.dashboard import Role
from hookkeeper.store import users as stored

blueprint = Blueprint("users", __name__)


class User(Reply):
    id: int
    email: str
    role: Role
    created_at: Time
    signed_in_at: Time | None


class RoleChange(Input):
    role: Role


class NewUser(RoleChange):
    email: str


class PasswordLink(Reply):
    url: str


@blueprint.get("/users")
@endpoint("admin")
def list_users() -> Items[User]:
    """List everyone who may sign in."""
    return Items[User].model_validate({"items": stored.everyone()})


@blueprint.post("/users")
@endpoint("admin", status=201)
def add_user(body: NewUser) -> User:
    """Add a user. They have no password until they use a password link."""
    return User.model_validate(users.add(body.email, body.role, actor()))


@blueprint.patch("/users/<int:id>")
@endpoint("admin")
def change_role(id: int, body: RoleChange) -> User:
    """Change a user's role."""
    return User.model_validate(users.set_role(_email(id), body.role, actor()))


@blueprint.post("/users/<int:id>/password-link")
@endpoint("admin", status=201)
def create_password_link(id: int) -> PasswordLink:
    """Make a one-time link that sets a user's password. It replaces their earlier link."""
    return PasswordLink(url=links.for_password(site.base_url(), _email(id), actor()))


@blueprint.delete("/users/<int:id>")
@endpoint("admin")
def remove_user(id: int) -> None:
    """Remove a user and end their sessions."""
    users.remove(_email(id), actor())


def _email(user_id: int) -> str:
    return found(stored.find(id=user_id), "user").email
