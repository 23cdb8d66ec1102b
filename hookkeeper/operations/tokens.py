"""Create, recognise and revoke API tokens."""

from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.settings.dashboard import Role
from hookkeeper.store import audit, tokens
from hookkeeper.store.database import transaction
from hookkeeper.store.tables.access import Token

NAME_LENGTH, LONGEST_DAYS = 100, 3650
_NOTE_USE_EVERY = 3600  # So that reads seldom need the write lock.


def create(name: str, role: Role, actor: str, days: int | None = None) -> tuple[Token, str]:
    """Return the token and its secret. Names may repeat, so that a token can be rotated."""
    name = name.strip()
    if not (0 < len(name) <= NAME_LENGTH and name.isprintable()):
        raise UserError(f"A token's name is one line of 1 to {NAME_LENGTH} characters.")
    if days is not None and not 0 < days <= LONGEST_DAYS:
        raise UserError(f"A token expires after 1 to {LONGEST_DAYS:,} days, or never.")
    with transaction():
        token, secret = tokens.add(name, role, actor, days and clock.now() + days * 86400)
        audit.record(actor, "create-token", name, f"{role}, number {token.id}")
    return token, secret


def revoke(token: Token, actor: str) -> None:
    with transaction():
        if token.revoked_at is None:
            token.revoked_at = clock.now()
            audit.record(actor, "revoke-token", token.name, f"number {token.id}")


def named(name_or_number: str) -> Token:
    """Return the one active token with that number or, failing that, that name."""
    active = [token for token in tokens.newest_first() if token.state == "active"]
    typed = name_or_number.strip()
    found = [t for t in active if str(t.id) == typed] or [t for t in active if t.name == typed]
    if not found:
        raise UserError(f"No active token has the name or number {typed!r}.")
    if len(found) > 1:
        numbers = ", ".join(str(token.id) for token in found)
        raise UserError(f"Several tokens are named {typed!r}. Give one's number: {numbers}.")
    return found[0]


def recognise(secret: str) -> tuple[str, Role] | None:
    """Return the name and role of an active token."""
    token = tokens.find(secret)
    if not token or token.state != "active":
        return None
    holder = token.name, token.role
    if clock.now() - (token.used_at or 0) > _NOTE_USE_EVERY:
        with suppress(SQLAlchemyError, OSError), transaction():  # A full disk must not stop reads.
            token.used_at = clock.now()
    return holder
