"""API tokens."""

from collections.abc import Sequence

from sqlalchemy import select

from hookkeeper import clock
from hookkeeper.settings.dashboard import Role
from hookkeeper.store import sessions
from hookkeeper.store.database import db
from hookkeeper.store.tables.access import Token


def add(name: str, role: Role, actor: str, expires_at: float | None) -> tuple[Token, str]:
    """Return the token and its secret, whose prefix lets secret scanners recognise it."""
    secret = f"hk_{sessions.new_secret()}"
    token = Token(
        name=name,
        role=role,
        secret_hash=sessions.hashed(secret),
        created_by=actor,
        created_at=clock.now(),
        expires_at=expires_at,
    )
    db.session.add(token)
    db.session.flush()
    return token, secret


def newest_first() -> Sequence[Token]:
    return db.session.scalars(select(Token).order_by(Token.id.desc())).all()


def get(token_id: int) -> Token | None:
    return db.session.get(Token, token_id)


def find(secret: str) -> Token | None:
    return db.session.scalar(select(Token).filter_by(secret_hash=sessions.hashed(secret)))
