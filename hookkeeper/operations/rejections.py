"""Verify refused requests again, and admit those that now pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.processing.deliveries import Delivery, judge
from hookkeeper.providers import Refusal
from hookkeeper.settings import Settings, Source
from hookkeeper.store import audit, inbox, rejections
from hookkeeper.store.database import transaction
from hookkeeper.store.inbox import Arrival
from hookkeeper.store.rejections import NewRejection
from hookkeeper.store.tables.rejections import Rejection


@dataclass
class Verdicts:
    passed: int = 0
    events: int = 0
    """Those that were new. The sender's own retries may have brought the rest."""
    refused: Counter[str] = field(default_factory=Counter)
    """By gate."""

    def summary(self, *, admitted: bool) -> str:
        gates = ", ".join(f"{gate} {count}" for gate, count in self.refused.most_common())
        passed = (
            f"Admitted: {self.passed}. New events: {self.events}."
            if admitted
            else f"Would be admitted: {self.passed}."
        )
        return f"{passed} Still refused: {gates or 'none'}."


def page(
    source: str | None,
    cursor: str | None,
    limit: int,
    since: float | None = None,
    until: float | None = None,
) -> tuple[Sequence[Rejection], str | None]:
    if cursor and not (cursor.isdecimal() and len(cursor) <= 18):
        raise UserError("cursor: it is not one that a page gave.")
    rows = rejections.newest(source, int(cursor) if cursor else None, limit + 1, since, until)
    return rows[:limit], str(rows[limit - 1].id) if len(rows) > limit else None


def verify_again(settings: Settings, source: Source, actor: str, *, admit: bool) -> Verdicts:
    """Each is judged by today's configuration, at the time when it was received."""
    verdicts = Verdicts()
    for rejection_id in rejections.verifiable_ids(source.name):
        if (row := rejections.read(rejection_id)) is None:
            continue
        try:
            _, arrivals = judge(settings, source, _delivery(row), row.received_at)
        except Refusal as refusal:
            verdicts.refused[refusal.gate] += 1
            continue
        verdicts.passed += 1
        if admit:
            verdicts.events += _admit(rejection_id, row, arrivals, actor)
    return verdicts


def _delivery(row: NewRejection) -> Delivery:
    headers = msgspec.json.decode(row.headers)
    return Delivery(row.method, row.scheme, row.target, headers, row.peer, row.body)


def _admit(rejection_id: int, row: NewRejection, arrivals: list[Arrival], actor: str) -> int:
    for arrival in arrivals:
        arrival.event = arrival.event._replace(changed_at=clock.now())
    with transaction():
        if not rejections.mark_admitted(rejection_id):
            return 0
        new = sum(pk is not None for pk in inbox.store(arrivals))
        detail = f"Rejection {rejection_id}, refused at the {row.gate} gate. New events: {new}."
        audit.record(actor, "admit-rejection", row.source, detail)
    return new
