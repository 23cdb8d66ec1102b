"""Counts password guesses. Each is counted before it is checked, so a burst gains nothing."""

from collections.abc import Iterable, Mapping

from sqlalchemy import delete, select, update

from hookkeeper import clock
from hookkeeper.store import sql
from hookkeeper.store.database import db, take_turns
from hookkeeper.store.tables.access import Guesses


def wait(limits: Mapping[str, int]) -> float:
    """Return the seconds until every key is under its limit again."""
    now = clock.now()
    rows = db.session.execute(
        select(Guesses.key, Guesses.count, Guesses.expires_at).where(Guesses.key.in_(limits))
    )
    return max([0, *(until - now for key, count, until in rows if count >= limits[key])])


def take(limits: Mapping[str, int], seconds: float) -> float:
    """Count a guess under each key and return 0, or else return the seconds to wait."""
    take_turns("guesses")
    db.session.execute(delete(Guesses).where(Guesses.expires_at <= clock.now()))
    if seconds_left := wait(limits):
        return seconds_left
    for key in limits:
        sql.run(
            """INSERT INTO guesses (key, count, expires_at) VALUES (:key, 1, :until)
            ON CONFLICT (key) DO UPDATE SET count = guesses.count + 1""",
            key=key,
            until=clock.now() + seconds,
        )
    return 0


def give_back(keys: Iterable[str]) -> None:
    take_turns("guesses")
    db.session.execute(update(Guesses).where(Guesses.key.in_(keys)).values(count=Guesses.count - 1))


def forget(prefix: str) -> None:
    take_turns("guesses")
    db.session.execute(delete(Guesses).where(Guesses.key.startswith(prefix)))
