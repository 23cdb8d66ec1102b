"""Reads tallies over time, for charts."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from hookkeeper.store import sql
from hookkeeper.store.counters import HOUR, MINUTE


class Period(NamedTuple):
    """The latest `bars` stretches of `width` seconds. The last is still going on."""

    width: int
    bars: int

    def starts(self, now: float) -> range:
        end = int(now) // self.width * self.width + self.width
        return range(end - self.bars * self.width, end, self.width)


DAY = Period(HOUR, 24)


def by_source(metrics: Iterable[str], starts: range, source: str = "") -> Counter[tuple[str, str]]:
    """Count by metric and source."""
    rows = _summed(metrics, starts, "source", source)
    return Counter({(metric, name): count for metric, name, count in rows})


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


def _summed(
    metrics: Iterable[str], starts: range, by: str, source: str = ""
) -> list[tuple[str, Any, int]]:
    """Grouping each metric apart is twice as quick as grouping by it."""
    named = {f"metric_{n}": metric for n, metric in enumerate(metrics)}
    query = " UNION ALL ".join(
        f"""SELECT '{name}', {by}, sum(count) FROM tallies WHERE metric = :{name}
        AND {_within(starts)} {"AND source = :source" if source else ""} GROUP BY {by}"""
        for name in named
    )
    values = {"since": starts.start, "until": starts.stop, "source": source, **named}
    rows = sql.run(query, **values) if named else ()
    return [(named[name], key, int(count)) for name, key, count in rows]


def _within(starts: range) -> str:
    span = HOUR if starts.step % HOUR == 0 else MINUTE
    return f"span = {span} AND start >= :since AND start < :until"
