"""Removes what events carried, and keeps their ids. The caller commits."""

from collections.abc import Iterable, Iterator, Sequence

from hookkeeper.store import backlog, events, inbox, interventions, sql
from hookkeeper.store.states import DISCARDED, DONE, PROCESSING, RECORDED
from hookkeeper.store.terms import SEGMENT_EVENTS, TermRow

FINISHED = (DONE, RECORDED, DISCARDED)
_HASHES_AT_ONCE = 2**64 // 32


def drop_payloads(event_pks: Iterable[int]) -> None:
    """Drop bodies and headers, and the attempts with their replies and errors. Lock them first."""
    given = sql.ids(event_pks)
    for table in ("payloads", "attempts", "steps"):
        sql.over(given, f"DELETE FROM {table} WHERE event_pk {sql.among_given()}")


def replace_body(event_pk: int, body: bytes) -> None:
    sql.run("UPDATE payloads SET body = :body WHERE event_pk = :pk", body=body, pk=event_pk)
    sql.run("UPDATE events SET size = :size WHERE id = :pk", size=len(body), pk=event_pk)


def forget_events(event_pks: Iterable[int | None]) -> set[int]:
    """Drop payloads in any state, and discard what had not finished.

    Return the events that were left alone because a worker is running them.
    """
    wanted = [pk for pk in event_pks if pk is not None]
    backlog.remove(wanted)  # Before the lock, as a worker that takes events up does.
    locked = events.lock_up_to_date(wanted)
    running = {pk for pk, event in locked.items() if event.state == PROCESSING}
    inbox.add(running)
    idle = {pk: event for pk, event in locked.items() if pk not in running}
    interventions.discard({pk: event for pk, event in idle.items() if event.state not in FINISHED})
    drop_payloads(idle)
    sql.over(sql.ids(idle), f"UPDATE events SET reason = NULL WHERE id {sql.among_given()}")
    return running


def spent_terms(segment: int) -> Iterator[list[TermRow]]:
    """Yield a segment's terms whose event has lost its payload, one short read at a time."""
    first = segment * SEGMENT_EVENTS
    query = "SELECT event_pk FROM payloads WHERE event_pk >= :first AND event_pk < :end"
    for lowest in range(-(2**63), 2**63, _HASHES_AT_ONCE):
        rows = sql.run(
            f"""SELECT segment, term, event_pk FROM terms WHERE segment = :segment
            AND term BETWEEN :lowest AND :highest AND event_pk NOT IN ({query})
            ORDER BY term, event_pk""",
            segment=segment,
            lowest=lowest,
            highest=lowest + _HASHES_AT_ONCE - 1,
            first=first,
            end=first + SEGMENT_EVENTS,
        )
        yield [TermRow(*row) for row in rows]


def drop_terms(rows: Sequence[TermRow]) -> None:
    sql.over(rows, "DELETE FROM terms WHERE (segment, term, event_pk) IN (SELECT * FROM given)")
