"""Reads tallies over time, for charts."""

from collections import Counter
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


class _Wanted(NamedTuple):
    span: int
    metric: str
    since: int
    source: str


def tallies(metrics: Iterable[str], starts: range) -> Counter[tuple[str, str, int]]:
    """Count by metric, source and the start of the minute or hour."""
    return _summed(metrics, starts, "t.metric, t.source, t.start")


def by_source(metrics: Iterable[str], starts: range) -> Counter[tuple[str, str]]:
    """Count by metric and source."""
    return _summed(metrics, starts, "t.metric, t.source")


def series(metrics: Iterable[str], starts: range, source: str = "") -> dict[str, list[int]]:
    """Return each metric's count in every bar, of one source or of all."""
    found = {metric: [0] * len(starts) for metric in metrics}
    for (metric, start), count in _summed(found, starts, "t.metric, t.start", source).items():
        if start < starts.stop:
            found[metric][(start - starts.start) // starts.step] += count
    return found


def first_hour(metric: str) -> int | None:
    query = "SELECT min(start) FROM tallies WHERE span = :span AND metric = :metric"
    [(start,)] = sql.run(query, span=HOUR, metric=metric)
    return None if start is None else int(start)


def _summed(metrics: Iterable[str], starts: range, by: str, source: str = "") -> Counter[Any]:
    span = HOUR if starts.step % HOUR == 0 else MINUTE
    rows = sql.over(
        [_Wanted(span, metric, starts.start, source) for metric in metrics],
        f"""SELECT {by}, sum(t.count) FROM given CROSS JOIN tallies t
        WHERE t.span = given.span AND t.metric = given.metric AND t.start >= given.since
        AND given.source IN ('', t.source) GROUP BY {by}""",
    )
    return Counter({tuple(row[:-1]): int(row[-1]) for row in rows})
