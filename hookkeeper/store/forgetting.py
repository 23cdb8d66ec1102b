"""Removes what events carried, and keeps their ids. The caller commits."""

from collections.abc import Iterable, Sequence

from hookkeeper.store import backlog, events, inbox, interventions, sql
from hookkeeper.store.states import FINISHED, PROCESSING
from hookkeeper.store.terms import TermRow

# Unlike NOT EXISTS, this cannot be planned as a scan of the payloads.
_SPENT = "segment = :segment AND (SELECT 1 FROM payloads WHERE event_pk = terms.event_pk) IS NULL"


def drop_payloads(event_pks: Iterable[int]) -> None:
    """Drop bodies and headers, and the attempts with their replies and errors. Lock them first."""
    given = sql.ids(event_pks)
    for table in ("payloads", "attempts", "steps"):
        sql.over(given, f"DELETE FROM {table} WHERE event_pk {sql.among_given()}")


def replace_body(event_pk: int, body: bytes) -> None:
    sql.run("UPDATE payloads SET body = :body WHERE event_pk = :pk", body=body, pk=event_pk)
    sql.run("UPDATE events SET size = :size WHERE id = :pk", size=len(body), pk=event_pk)


def forget_events(event_pks: Sequence[int]) -> set[int]:
    """Drop payloads in any state, and discard what had not finished.

    Return the events that were left alone because a worker is running them.
    """
    backlog.lock(event_pks)
    locked = events.lock_up_to_date(event_pks)
    backlog.remove(event_pks)
    running = {pk for pk, event in locked.items() if event.state == PROCESSING}
    inbox.add(running)
    idle = {pk: event for pk, event in locked.items() if pk not in running}
    interventions.discard({pk: event for pk, event in idle.items() if event.state not in FINISHED})
    drop_payloads(idle)
    sql.over(sql.ids(idle), f"UPDATE events SET reason = NULL WHERE id {sql.among_given()}")
    return running


def next_spent_term(segment: int, lowest: int) -> int | None:
    """Return the first term, from `lowest` on, whose event has lost its payload."""
    query = f"SELECT term FROM terms WHERE {_SPENT} AND term >= :lowest ORDER BY term LIMIT 1"
    return next((term for (term,) in sql.run(query, segment=segment, lowest=lowest)), None)


def drop_spent_terms(segment: int, lowest: int, highest: int) -> None:
    delete = f"DELETE FROM terms WHERE {_SPENT} AND term BETWEEN :lowest AND :highest"
    sql.send(delete, segment=segment, lowest=lowest, highest=highest)


def drop_terms(rows: Sequence[TermRow]) -> None:
    sql.over(rows, "DELETE FROM terms WHERE (segment, term, event_pk) IN (SELECT * FROM given)")
