"""Decides who someone is, and starts their session."""

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.operations import passwords
from hookkeeper.operations import users as people
from hookkeeper.settings.dashboard import Role
from hookkeeper.store import audit, sessions, users
from hookkeeper.store.tables.access import User

WRONG = "The email or the password is wrong."


def by_password(email: str, password: str, address: str) -> User:
    email = people.as_stored(email)
    user = users.find(email=email)
    stored = user.password_hash if user else None
    right = passwords.guess(email, address, password, stored)
    if right and (unchanged := users.find(email=email, password_hash=stored)):
        return unchanged
    raise UserError(WRONG)


def by_identity(identity: str, email: str, verified: bool, role: Role | None) -> User:
    """Accept what the OpenID Connect provider says. Without a role, they lose any they had."""
    email = people.valid_email(email)
    with users.changing():
        user, namesake = users.find(identity=identity), users.find(email=email)
        if role:
            if namesake and namesake is not user and (user or namesake.identity or not verified):
                raise UserError(f"Another user here has the email {email}. Ask an admin.")
            if not (user := user or namesake):
                user = users.add(email, role)
                audit.record("single-sign-on", "add-user", email, role)
            if user.email != email:
                audit.record("single-sign-on", "change-email", user.email, f"to {email}")
            # A password, or a link for one, would still work after the provider had shut them out.
            if user.password_hash or not user.identity:
                users.shut_out(user)
            user.identity, user.email, user.password_hash = identity, email, None
            people.assign_role(user, role, "single-sign-on")
            return user
        if user:
            audit.record("single-sign-on", "remove-user", user.email, "in no group with a role")
            users.remove(user)
    raise UserError(f"{email} is in no group that has a role here. Ask an admin.")


def start_session(user: User, seconds: float, address: str) -> str:
    """Return its secret, unless the user was removed or their password changed meanwhile."""
    unchanged = {"id": user.id, "password_hash": user.password_hash}
    with users.changing():
        if not users.find(**unchanged):
            raise UserError(WRONG)
        user.signed_in_at = clock.now()
        audit.record(user.email, "sign-in", user.email, f"from {address}")
        return sessions.start(user.id, seconds)
