"""Groups failures by cause."""

from collections.abc import Iterable
from typing import NamedTuple

from hookkeeper import clock
from hookkeeper.store import counters, sql
from hookkeeper.store.states import MANUAL, UNUSABLE


class Cause(NamedTuple):
    id: str
    step: str
    error_class: str
    message: str


UNUSABLE_CONTENT = Cause(UNUSABLE, "", "", "The content cannot be used.")
BY_A_PERSON = Cause(MANUAL, "", "", "Dead-lettered by a person.")


class _Sighting(NamedTuple):
    id: str
    step: str
    error_class: str
    message: str
    first_seen: float
    last_seen: float
    sample_event_pk: int


def note(failures: Iterable[tuple[Cause, str, int]]) -> None:
    """Count failures, each given with its source and event, and reopen resolved groups."""
    now, latest = clock.now(), {}
    for cause, source, event_pk in failures:
        latest[cause.id] = _Sighting(*cause, now, now, event_pk)
        counters.changes().tallies.update([("failed", source), (f"cause:{cause.id}", source)])
    sql.insert(
        "causes",
        sorted(latest.values()),
        """ON CONFLICT (id) DO UPDATE SET
        last_seen = excluded.last_seen, sample_event_pk = excluded.sample_event_pk,
        state = CASE causes.state WHEN 'resolved' THEN 'open' ELSE causes.state END""",
    )
