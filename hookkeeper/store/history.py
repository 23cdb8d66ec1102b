"""What has happened to an event."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from hookkeeper.store import effects, sql
from hookkeeper.store.database import db
from hookkeeper.store.effects import EffectNote
from hookkeeper.store.tables.desk import AuditEntry
from hookkeeper.store.tables.events import Duplicate
from hookkeeper.store.tables.steps import Attempt, Step

SHOWN = 100
"""Of attempts, and of audit entries: the newest."""


class History(NamedTuple):
    """Each list is oldest first."""

    steps: Sequence[Step]
    attempts: Sequence[Attempt]
    duplicates: Duplicate | None
    audit: Sequence[AuditEntry]

    @property
    def is_cut(self) -> bool:
        return SHOWN in (len(self.attempts), len(self.audit))


def of(event_pk: int) -> History:
    steps = select(Step).filter_by(event_pk=event_pk).order_by(Step.name)
    attempts = select(Attempt).filter_by(event_pk=event_pk).order_by(Attempt.started_at.desc())
    entries = select(AuditEntry).filter_by(event_pk=event_pk).order_by(AuditEntry.id.desc())
    return History(
        db.session.scalars(steps).all(),
        db.session.scalars(attempts.limit(SHOWN)).all()[::-1],
        db.session.get(Duplicate, event_pk),
        db.session.scalars(entries.limit(SHOWN)).all()[::-1],
    )


def effects_of(event_pks: Iterable[int]) -> dict[int, list[EffectNote]]:
    """Return each event's effects once, as caused if any of its attempts caused them."""
    found: defaultdict[int, dict[tuple[str, ...], EffectNote]] = defaultdict(dict)
    for pk, stored in sql.over(
        sql.ids(event_pks),
        f"""SELECT DISTINCT event_pk, effects FROM attempts
        WHERE event_pk {sql.among_given()} AND effects IS NOT NULL""",
    ):
        for note in effects.read_notes(stored):
            key = (note.kind, note.action, note.reference)
            if key not in found[pk] or not note.skipped:
                found[pk][key] = note
    return {pk: list(notes.values()) for pk, notes in found.items()}
