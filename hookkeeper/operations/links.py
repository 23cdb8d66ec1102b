"""One-time links: for the first admin, for a locked-out team, and to set a user's password.

The secret follows the `#`, which browsers send to no server, so no log or Referer can hold it.
"""

from hookkeeper.errors import UserError
from hookkeeper.operations import passwords
from hookkeeper.operations import users as people
from hookkeeper.store import audit, users
from hookkeeper.store.tables.access import Link, User

ADMIN_HOURS, FIRST_ADMIN_HOURS, PASSWORD_HOURS = 1, 24, 72


def for_first_admin(base_url: str) -> str | None:
    """Return None if there are users. The link stops working as soon as there is one."""
    with users.changing():
        if users.find():
            return None
        return f"{base_url}/setup#{users.add_link('first-admin', None, FIRST_ADMIN_HOURS * 3600)}"


def for_admin(base_url: str, actor: str) -> str:
    """Whoever opens it gives an email, new or known, which becomes an admin's."""
    with users.changing():
        audit.record(actor, "create-admin-link", "users")
        return f"{base_url}/setup#{users.add_link('admin', None, ADMIN_HOURS * 3600)}"


def for_password(base_url: str, email: str, actor: str) -> str:
    with users.changing():
        user = people.named(email)
        audit.record(actor, "create-password-link", user.email)
        return f"{base_url}/welcome#{users.add_link('password', user.id, PASSWORD_HOURS * 3600)}"


def redeem(secret: str, email: str, password: str) -> User:
    """Set the password and use the link up. Only a link for an admin reads `email`."""
    _live(secret)  # Before the hash, which strangers must not be able to make us compute.
    password_hash = passwords.hashed(password)
    with users.changing():
        link = _live(secret)
        users.use_up(link)
        user = users.find(id=link.user_id) or _admin(people.valid_email(email), link)
        people.assign_password(user, password_hash, user.email)
    return user


def _live(secret: str) -> Link:
    if link := users.find_link(secret.strip().rpartition("#")[2]):
        return link
    raise UserError(
        "This link has been used, has expired or is incomplete. Ask an admin for a new one, "
        "or run `hookkeeper users admin-link` on the server."
    )


def _admin(email: str, link: Link) -> User:
    user = users.find(email=email) or users.add(email, "admin")
    audit.record(email, f"use-{link.purpose}-link", email)
    people.assign_role(user, "admin", email)
    return user
