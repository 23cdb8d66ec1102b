"""Users, and the one-time links that set their passwords."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import delete, select

from hookkeeper import clock
from hookkeeper.settings.dashboard import Role
from hookkeeper.store import sessions
from hookkeeper.store.database import db, take_turns, transaction
from hookkeeper.store.tables.access import Link, User


@contextmanager
def changing() -> Iterator[None]:
    """One change at a time, so that rules about all users, such as "keep an admin", hold."""
    with transaction():
        take_turns("users")
        yield


def everyone() -> Sequence[User]:
    return db.session.scalars(select(User).order_by(User.email)).all()


def find(**columns: object) -> User | None:
    return db.session.scalar(select(User).filter_by(**columns).limit(1))


def add(email: str, role: Role) -> User:
    user = User(email=email, role=role, created_at=clock.now())
    db.session.add(user)
    db.session.flush()
    db.session.execute(delete(Link).filter_by(purpose="first-admin"))
    return user


def remove(user: User) -> None:
    shut_out(user)
    db.session.delete(user)


def shut_out(user: User) -> None:
    """End every session of theirs, and every link that would start one."""
    sessions.end_all(user.id)
    db.session.execute(delete(Link).filter_by(user_id=user.id))


def add_link(purpose: str, user_id: int | None, seconds: float) -> str:
    """Return its secret. It replaces the user's earlier link."""
    secret, now = sessions.new_secret(), clock.now()
    db.session.execute(delete(Link).where(Link.expires_at <= now))
    if user_id:
        db.session.execute(delete(Link).filter_by(user_id=user_id))
    hashed = sessions.hashed(secret)
    db.session.add(
        Link(secret_hash=hashed, purpose=purpose, user_id=user_id, expires_at=now + seconds)
    )
    return secret


def find_link(secret: str) -> Link | None:
    live = select(Link).filter_by(secret_hash=sessions.hashed(secret))
    return db.session.scalar(live.where(Link.expires_at > clock.now()))


def use_up(link: Link) -> None:
    db.session.execute(delete(Link).filter_by(secret_hash=link.secret_hash))
