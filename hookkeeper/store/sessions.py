"""Browser sessions. They live here so that web processes need share nothing but the database."""

import secrets
from typing import Any

from sqlalchemy import delete, select, update

from hookkeeper import clock
from hookkeeper.store import sql
from hookkeeper.store.database import db, transaction
from hookkeeper.store.tables.access import CookieName, Session
from hookkeeper.text import digest


def new_secret() -> str:
    return secrets.token_hex(24)


def hashed(secret: str) -> str:
    """A fast hash is enough for what `new_secret` returns, which cannot be guessed."""
    return digest("secret", secret).hex()


def cookie_name() -> str:
    if not db.session.get(CookieName, 1):
        with transaction():
            sql.run(
                "INSERT INTO cookie_name (id, name) VALUES (1, :name) ON CONFLICT DO NOTHING",
                name=f"hookkeeper_{secrets.token_hex(4)}",
            )
    return db.session.scalars(select(CookieName.name)).one()


def find(secret: str) -> Session | None:
    live = select(Session).filter_by(secret_hash=hashed(secret))
    return db.session.scalar(live.where(Session.expires_at > clock.now()))


def start(user_id: int | None, seconds: float) -> str:
    """Return the secret for the browser to keep."""
    secret, now = new_secret(), clock.now()
    db.session.execute(delete(Session).where(Session.expires_at <= now))
    db.session.add(
        Session(secret_hash=hashed(secret), user_id=user_id, data={}, expires_at=now + seconds)
    )
    return secret


def save(secret: str, data: dict[str, Any]) -> None:
    """A session that has been ended meanwhile stays ended."""
    db.session.execute(update(Session).filter_by(secret_hash=hashed(secret)).values(data=data))


def end(secret: str) -> None:
    db.session.execute(delete(Session).filter_by(secret_hash=hashed(secret)))


def end_all(user_id: int) -> None:
    db.session.execute(delete(Session).filter_by(user_id=user_id))
