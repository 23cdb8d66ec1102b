"""Reads tallies over time, for charts."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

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
    width: int


def tallies(metrics: Iterable[str], starts: range) -> Counter[tuple[str, str, int]]:
    """Count by metric, source and the start of the bar."""
    span = HOUR if starts.step % HOUR == 0 else MINUTE
    rows = sql.over(
        [_Wanted(span, metric, starts.start, starts.step) for metric in metrics],
        """SELECT t.metric, t.source, t.start / given.width * given.width, sum(t.count)
        FROM given CROSS JOIN tallies t
        WHERE t.span = given.span AND t.metric = given.metric AND t.start >= given.since
        GROUP BY 1, 2, 3""",
    )
    return Counter({(metric, source, int(at)): int(n) for metric, source, at, n in rows})
