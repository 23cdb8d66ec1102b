"""Add, change and remove the people who may sign in."""

import re
import unicodedata

from hookkeeper.errors import UserError
from hookkeeper.operations import passwords
from hookkeeper.settings.dashboard import Role
from hookkeeper.store import audit, users
from hookkeeper.store.tables.access import User
from hookkeeper.text import clean

# No colon, so that the audit log cannot confuse a user with `token:NAME` or `cli:NAME`.
_EMAIL = re.compile(r"[^@\s<>,;:\"]{1,64}@[^@\s<>,;:\"]{1,189}")


def as_stored(email: str) -> str:
    return clean(unicodedata.normalize("NFC", email.strip().lower()))


def valid_email(typed: str) -> str:
    email = as_stored(typed)
    if not (_EMAIL.fullmatch(email) and typed.strip().isprintable()):
        raise UserError("Give one email address, such as name@example.com.")
    return email


def named(email: str) -> User:
    if user := users.find(email=as_stored(email)):
        return user
    raise UserError(f"There is no user {as_stored(email)}.")


def add(email: str, role: Role, actor: str, password: str | None = None) -> User:
    email = valid_email(email)
    password_hash = None if password is None else passwords.hashed(password)
    with users.changing():
        if users.find(email=email):
            raise UserError(f"There is already a user {email}.")
        user = users.add(email, role)
        user.password_hash = password_hash
        audit.record(actor, "add-user", email, role)
    return user


def set_role(email: str, role: Role, actor: str) -> User:
    with users.changing():
        user = named(email)
        if user.identity:
            raise UserError(f"The role of {user.email} comes from their single sign-on groups.")
        if role != "admin":
            _keep_an_admin(user)
        assign_role(user, role, actor)
    return user


def assign_role(user: User, role: Role, actor: str) -> None:
    if role != user.role:
        audit.record(actor, "change-role", user.email, f"from {user.role} to {role}")
        user.role = role


def remove(email: str, actor: str) -> None:
    with users.changing():
        user = named(email)
        _keep_an_admin(user)
        audit.record(actor, "remove-user", user.email)
        users.remove(user)


def set_password(email: str, password: str, actor: str) -> User:
    password_hash = passwords.hashed(password)
    with users.changing():
        user = named(email)
        assign_password(user, password_hash, actor)
    return user


def change_own_password(email: str, current: str, new: str, address: str) -> User:
    if not passwords.guess(email, address, current, named(email).password_hash):
        raise UserError("The current password is wrong.")
    return set_password(email, new, email)


def assign_password(user: User, password_hash: str, actor: str) -> None:
    user.password_hash = password_hash
    users.shut_out(user)
    passwords.forget_guesses(user.email)
    audit.record(actor, "change-password", user.email)


def _keep_an_admin(leaving: User) -> None:
    if [user.id for user in users.everyone() if user.role == "admin"] == [leaving.id]:
        raise UserError(f"{leaving.email} is the only admin. Make someone else an admin first.")
