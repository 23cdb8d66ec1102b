"""Who did what. Write it in the transaction of the change itself."""

from collections.abc import Iterable
from typing import NamedTuple

from hookkeeper import clock
from hookkeeper.store import sql
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.events import Locked
from hookkeeper.text import clean

DETAIL_LENGTH = 2000
_CHANGES = {"replay", "replay-again", "dead-letter", "discard", "release", "undo-discard"}


class _Entry(NamedTuple):
    at: float
    actor: str
    action: str
    target: str
    event_pk: int | None
    detail: str | None


def record(actor: str, action: str, target: str, detail: str | None = None) -> None:
    sql.insert("audit_log", [_entry(actor, action, target, None, detail)])


def record_for(
    actor: str, action: str, events: Iterable[Locked | EventRow], detail: str | None
) -> None:
    sql.insert("audit_log", [_entry(actor, action, e.event_id, e.id, detail) for e in events])


def mark() -> int:
    """Return where the log ends now."""
    [(newest,)] = sql.run("SELECT coalesce(max(id), 0) FROM audit_log")
    return int(newest)


def changed_since(mark: int, event_pks: Iterable[int]) -> set[int]:
    """Return those of the events that a person has changed since the mark."""
    rows = sql.over(
        sql.ids(event_pks),
        f"SELECT event_pk, id, action FROM audit_log WHERE event_pk {sql.among_given()}",
    )
    return {event_pk for event_pk, id, action in rows if id > mark and action in _CHANGES}


def _entry(actor: str, action: str, target: str, pk: int | None, detail: str | None) -> _Entry:
    detail = clean(detail, DETAIL_LENGTH) if detail else None
    return _Entry(clock.now(), clean(actor), action, clean(target), pk, detail)
