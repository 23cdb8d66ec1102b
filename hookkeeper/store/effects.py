"""The keys of `ctx.once`, and the notes that attempts keep of all their effects."""

from typing import Literal, NamedTuple

import msgspec

from hookkeeper.store import sql
from hookkeeper.store.database import one_statement

_KEY = "source = :source AND action = :action AND reference = :reference"


class EffectKey(NamedTuple):
    source: str
    action: str
    reference: str


class EffectNote(msgspec.Struct, omit_defaults=True):
    kind: Literal["ledger", "once", "once_in"]
    action: str
    reference: str
    amount: int | None = None
    currency: str | None = None
    skipped: bool = False
    done_by: int | None = None
    """For a skipped effect, our id of the event that caused it, if that is still stored."""


class Holder(NamedTuple):
    event_pk: int
    taken_until: float | None
    result: bytes | None


def read_notes(stored: str | None) -> list[EffectNote]:
    return msgspec.json.decode(stored, type=list[EffectNote]) if stored else []


def take(key: EffectKey, event_pk: int, now: float, until: float) -> Holder | None:
    """Return None if the key is now the caller's, or else who has it."""
    if sql.run(
        """INSERT INTO effects (source, action, reference, event_pk, taken_until)
        VALUES (:source, :action, :reference, :event_pk, :until)
        ON CONFLICT (source, action, reference)
        DO UPDATE SET event_pk = :event_pk, taken_until = :until WHERE effects.taken_until <= :now
        RETURNING 1""",
        **key._asdict(),
        event_pk=event_pk,
        now=now,
        until=until,
    ):
        return None
    [row] = sql.run(
        f"SELECT event_pk, taken_until, result FROM effects WHERE {_KEY}", **key._asdict()
    )
    return Holder(*row)


def complete(key: EffectKey, event_pk: int, result: bytes) -> None:
    """The first success stands, even that of a holder whose time had run out. It commits."""
    with one_statement():
        sql.run(
            f"""UPDATE effects SET event_pk = :event_pk, taken_until = NULL, result = :result
            WHERE {_KEY} AND taken_until IS NOT NULL""",
            **key._asdict(),
            event_pk=event_pk,
            result=result,
        )


def give_back(key: EffectKey, until: float) -> None:
    update = f"UPDATE effects SET taken_until = 0 WHERE {_KEY} AND taken_until = :until"
    with one_statement():
        sql.run(update, **key._asdict(), until=until)


def event_pk_of(source: str, event_id: str) -> int | None:
    query = "SELECT id FROM events WHERE event_id = :event_id AND source = :source"
    return next((pk for (pk,) in sql.run(query, source=source, event_id=event_id)), None)
