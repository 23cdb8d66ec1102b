"""What alerts and metrics read. Each query takes counters or a bounded part of an index."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import select

from hookkeeper.store import lanes, sql
from hookkeeper.store.counters import HOUR, MINUTE, Group
from hookkeeper.store.database import db
from hookkeeper.store.states import DEAD, RETRYING
from hookkeeper.store.tables.desk import Cause


def groups() -> dict[Group, int]:
    rows = sql.run(
        """SELECT state, source, type, cause, sum(count) FROM event_counts
        GROUP BY state, source, type, cause HAVING sum(count) > 0"""
    )
    return {Group(*row[:4]): int(row[4]) for row in rows}


def failing() -> Counter[Group]:
    """A step that is being retried counts where it last failed, though its event is in no group."""
    rows = sql.run(
        """SELECT source, type, steps.cause FROM steps JOIN events ON id = event_pk
        WHERE lease_until IS NOT NULL AND steps.cause <> '' """
    )
    at_rest = {group: n for group, n in groups().items() if group.state in (DEAD, RETRYING)}
    return Counter(Group(RETRYING, *row) for row in rows) + Counter(at_rest)


def totals() -> Counter[tuple[str, str]]:
    """Return the all-time tallies, by metric and source."""
    query = "SELECT metric, source, sum(count) FROM tallies WHERE span = 0 GROUP BY metric, source"
    return Counter({(metric, source): int(count) for metric, source, count in sql.run(query)})


def tallied(metric: str, since: float, until: float, span: int = MINUTE) -> Counter[str]:
    """Count, by source, in the periods that lie wholly between the two times."""
    rows = sql.run(
        """SELECT source, sum(count) FROM tallies WHERE span = :span AND metric = :metric
        AND start >= :first AND start <= :last GROUP BY source""",
        span=span,
        metric=metric,
        first=int(since),
        last=int(until) - span,
    )
    return Counter({source: int(count) for source, count in rows})


def delivery_span(source: str) -> tuple[int, int] | None:
    """Return the start of the first hour and the end of the last period with a delivery."""

    def edge(span: int, order: str, since: int = 0) -> int | None:
        query = f"""SELECT start FROM tallies WHERE span = :span AND metric = 'received'
            AND start >= :since AND source = :source ORDER BY start {order} LIMIT 1"""
        return next((at for (at,) in sql.run(query, span=span, since=since, source=source)), None)

    first, last_hour = edge(HOUR, "ASC"), edge(HOUR, "DESC")
    if first is None or last_hour is None:
        return None
    last_minute = edge(MINUTE, "DESC", last_hour)
    return first, last_hour + HOUR if last_minute is None else last_minute + MINUTE


def waiting_since() -> dict[str, float]:
    """Return, for the inbox and each lane with work, since when its next item has been due."""
    query = "SELECT :name, changed_at FROM events WHERE id = (SELECT min(event_pk) FROM inbox)"
    return dict(sql.run(query, name=lanes.INBOX)) | lanes.waiting()


def latest_states(among: Iterable[Group], since: float, limit: int) -> list[str]:
    """Return the states of the newest events in these groups."""
    newest = []
    for group in among:
        rows = sql.run(
            """SELECT received_at FROM events WHERE state = :state AND source = :source
            AND type = :type AND cause = :cause AND received_at >= :since
            ORDER BY received_at DESC LIMIT :limit""",
            **group._asdict(),
            since=since,
            limit=limit,
        )
        newest += [(at, group.state) for (at,) in rows]
    return [state for _, state in sorted(newest)[-limit:]]


def open_causes(ids: Sequence[str]) -> Sequence[Cause]:
    """Oldest first."""
    query = select(Cause).where(Cause.id.in_(ids[:10_000]), Cause.state == "open")
    query = query.order_by(Cause.first_seen).execution_options(populate_existing=True)
    return db.session.scalars(query).all()


def place_of(cause: Cause) -> str | None:
    query = """SELECT place FROM attempts WHERE event_pk = :pk AND step = :step
        AND error_class = :error_class ORDER BY token DESC LIMIT 1"""
    rows = sql.run(query, pk=cause.sample_event_pk, step=cause.step, error_class=cause.error_class)
    return next((place for (place,) in rows), None)
