"""Who may use the dashboard and the API. Of each secret, only a hash is here."""

from typing import Annotated, Any, Literal

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from hookkeeper import clock
from hookkeeper.settings.dashboard import Role
from hookkeeper.store.database import TEXT
from hookkeeper.store.tables import NEVER_REUSE_IDS, Key, Model, NumberKey, Serial

TokenState = Literal["active", "expired", "revoked"]
Expiry = Annotated[float, mapped_column(index=True)]


class User(Model):
    __tablename__ = "users"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Serial]
    email: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role] = mapped_column(TEXT)
    password_hash: Mapped[str | None]
    identity: Mapped[str | None] = mapped_column(unique=True)
    """The OpenID Connect issuer and subject."""
    created_at: Mapped[float]
    signed_in_at: Mapped[float | None]


class Token(Model):
    __tablename__ = "tokens"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Serial]
    name: Mapped[str]
    role: Mapped[Role] = mapped_column(TEXT)
    secret_hash: Mapped[str] = mapped_column(unique=True)
    created_by: Mapped[str]
    created_at: Mapped[float]
    expires_at: Mapped[float | None]
    revoked_at: Mapped[float | None]
    used_at: Mapped[float | None]

    @property
    def state(self) -> TokenState:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= clock.now() else "active"


class Session(Model):
    __tablename__ = "sessions"

    secret_hash: Mapped[Key]
    user_id: Mapped[int | None] = mapped_column(index=True)
    data: Mapped[dict[str, Any]] = mapped_column(JSON)
    expires_at: Mapped[Expiry]


class Link(Model):
    """A one-time link that sets a password."""

    __tablename__ = "links"

    secret_hash: Mapped[Key]
    purpose: Mapped[str]
    """first-admin, admin or password."""
    user_id: Mapped[int | None]
    expires_at: Mapped[Expiry]


class Guesses(Model):
    """How many passwords were tried for an account or from an address."""

    __tablename__ = "guesses"

    key: Mapped[Key]
    count: Mapped[int]
    expires_at: Mapped[Expiry]


class CookieName(Model):
    """One row. Browsers share cookies between a host's ports, so each database has its own name."""

    __tablename__ = "cookie_name"

    id: Mapped[NumberKey]
    name: Mapped[str]
