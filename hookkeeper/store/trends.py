"""Reads tallies over time, for charts, and sums the week's bars ahead."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from hookkeeper.store import sql
from hookkeeper.store.counters import HOUR, MINUTE
from hookkeeper.store.database import transaction


class Period(NamedTuple):
    """The latest `bars` stretches of `width` seconds. The last is still going on."""

    width: int
    bars: int

    def starts(self, now: float) -> range:
        end = int(now) // self.width * self.width + self.width
        return range(end - self.bars * self.width, end, self.width)


DAY, WEEK = Period(HOUR, 24), Period(4 * HOUR, 42)
TRAFFIC = ("received", "backfilled", "duplicates", "failed", "rejected", "finished", "delay_ms")
_LATE_SECONDS = 600
"""How long after an hour's end a slow commit or a slow clock may still add to it."""
_BARS = f"span = {WEEK.width} AND metric ="
_SUM_BARS = f"""INSERT INTO tallies (span, metric, start, source, shard, count)
    SELECT {WEEK.width}, metric, start / {WEEK.width} * {WEEK.width}, source, 0, sum(count)
    FROM tallies WHERE span = {HOUR} AND metric = :metric AND start >= :since AND start < :until
    GROUP BY 2, 3, 4 ON CONFLICT DO NOTHING"""


class _Metric(NamedTuple):
    metric: str


def by_source(metrics: Iterable[str], starts: range, source: str = "") -> Counter[tuple[str, str]]:
    """Count by metric and source."""
    found = Counter[tuple[str, str]]()
    for metric, name, count in _summed(metrics, starts, "source", source):
        found[metric, name] += count
    return found


def series_by_source(metric: str, starts: range) -> dict[str, list[int]]:
    """Return each source's count in every bar. A source with none at all is left out."""
    found: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(starts))
    first, width = starts.start, starts.step
    query = f"SELECT source, start, count FROM tallies WHERE metric = :metric AND {_within(starts)}"
    for source, start, count in sql.run(query, metric=metric, since=first, until=starts.stop):
        found[source][(start - first) // width] += count
    return found


def series(metrics: Iterable[str], starts: range, source: str = "") -> dict[str, list[int]]:
    """Return each metric's count in every bar, of one source or of all."""
    found = {metric: [0] * len(starts) for metric in metrics}
    for metric, start, count in _summed(found, starts, "start", source):
        found[metric][(start - starts.start) // starts.step] += count
    return found


def first_hour(metric: str) -> int | None:
    query = "SELECT min(start) FROM tallies WHERE span = :span AND metric = :metric"
    [(start,)] = sql.run(query, span=HOUR, metric=metric)
    return None if start is None else int(start)


def sum_ahead(_settings: object, now: float) -> None:
    """The chore. It keeps a tally for each finished bar of the week, which saves reading hours."""
    starts = WEEK.starts(now - _LATE_SECONDS)
    for metric, summed_until in _summed_until(TRAFFIC, starts).items():
        if summed_until < starts[-1]:
            values = {"metric": metric, "first": starts.start}
            with transaction():
                sql.run(f"DELETE FROM tallies WHERE {_BARS} :metric AND start < :first", **values)
                sql.run(_SUM_BARS, metric=metric, since=summed_until, until=starts[-1])


def _summed_until(metrics: Iterable[str], starts: range) -> dict[str, int]:
    """Return, for each metric, the start of the first bar that must be read from its parts."""
    found = dict.fromkeys(metrics, starts.start)
    if starts.step == WEEK.width:
        query = (
            f"SELECT metric, (SELECT max(start) FROM tallies WHERE {_BARS} g.metric) FROM given g"
        )
        for metric, last in sql.over([_Metric(metric) for metric in found], query):
            found[metric] = max(starts.start, (last or 0) + WEEK.width)
    return found


def _summed(
    metrics: Iterable[str], starts: range, by: str, source: str = ""
) -> list[tuple[str, Any, int]]:
    """Grouping each metric apart is twice as quick as grouping by it. A sum may take two rows."""
    values: dict[str, Any] = {"first": starts.start, "until": starts.stop, "source": source}
    selects, only = [], "AND source = :source" if source else ""
    for n, (metric, summed_until) in enumerate(_summed_until(metrics, starts).items()):
        values |= {f"metric_{n}": metric, f"since_{n}": summed_until}
        parts = [f"metric = :metric_{n} AND {_within(starts, f':since_{n}')}"]
        if starts.step == WEEK.width:
            parts.append(f"{_BARS} :metric_{n} AND start >= :first AND start < :since_{n}")
        select = f"SELECT 'metric_{n}', {by}, sum(count) FROM tallies"
        selects += [f"{select} WHERE {part} {only} GROUP BY {by}" for part in parts]
    rows = sql.run(" UNION ALL ".join(selects), **values) if selects else ()
    return [(values[name], key, int(count)) for name, key, count in rows]


def _within(starts: range, since: str = ":since") -> str:
    span = HOUR if starts.step % HOUR == 0 else MINUTE
    return f"span = {span} AND start >= {since} AND start < :until"
