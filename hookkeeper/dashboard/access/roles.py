"""How a view says who may use it, and asks who is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import abort
from flask_login import UserMixin, current_user

from hookkeeper.settings.dashboard import ROLES, Role

View = TypeVar("View", bound=Callable[..., Any])

PUBLIC = "public"


@dataclass(eq=False)
class Caller(UserMixin):  # type: ignore[misc]
    """A signed-in user or a token, as Flask-Login's `current_user`."""

    id: int | None
    name: str
    role: Role


def requires(role: Role) -> Callable[[View], View]:
    """Open a view to this role and those above it. A view that declares nothing is refused."""
    return lambda view: _declare(view, role)


def public(view: View) -> View:
    """Open a page to people who have not signed in."""
    return _declare(view, PUBLIC)


def declared(view: Callable[..., Any]) -> Any:
    """Return a role, `PUBLIC` or None."""
    return getattr(view, "required_role", None)


def actor() -> str:
    """Who the audit log names for this request."""
    return str(current_user.name)


def can(role: Role) -> bool:
    return bool(current_user.is_authenticated) and (
        ROLES.index(current_user.role) >= ROLES.index(role)
    )


def require(role: Role) -> None:
    """Answer 403 to a lower role. For a view in which the role depends on the request."""
    if not can(role):
        abort(403, f"This needs the {role} role, and yours is {current_user.role}.")


def _declare(view: View, role: str) -> View:
    vars(view)["required_role"] = role
    return view
