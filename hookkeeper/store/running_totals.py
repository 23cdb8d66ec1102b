"""Each source's total so far at the end of each of the week's bars, kept among the tallies.

A bar, or any run of them, is then the difference of two rows, however many hours it covers.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from hookkeeper.store import sql
from hookkeeper.store.counters import HOUR
from hookkeeper.store.database import transaction

WIDTH = 4 * HOUR
ALL = "*"
"""Stands for the sum of all sources."""
_OURS = f"span = {WIDTH} AND metric = :metric"
_HOURS = f"span = {HOUR} AND metric = :metric AND start >= :start AND start < :end"
_ADD_BAR = f"""INSERT INTO tallies (span, metric, start, source, shard, count)
    SELECT {WIDTH}, :metric, :start, source, 0, sum(count) FROM (
        SELECT source, count FROM tallies WHERE {_OURS} AND start = :previous
        UNION ALL SELECT source, count FROM tallies WHERE {_HOURS}
        UNION ALL SELECT '{ALL}', coalesce(sum(count), 0) FROM tallies WHERE {_HOURS}
    ) parts WHERE true GROUP BY source ON CONFLICT DO NOTHING"""


class _Key(NamedTuple):
    span: int
    metric: str
    start: int
    source: str


def extend(metrics: Iterable[str], starts: range) -> None:
    """Add the bars that are lacking, and drop those that are no longer needed."""
    for metric, end in ends(metrics, starts.start).items():
        if end > starts.stop + WIDTH:  # They were summed while the clock ran ahead.
            end = starts.start
            with transaction():
                sql.run(f"DELETE FROM tallies WHERE {_OURS}", metric=metric)
        for start in range(end, starts.stop, WIDTH):
            with transaction():
                spent = f"DELETE FROM tallies WHERE {_OURS} AND start < :oldest"
                sql.run(spent, metric=metric, oldest=starts.start - WIDTH)
                bar = {"previous": start - WIDTH, "start": start, "end": start + WIDTH}
                sql.run(_ADD_BAR, metric=metric, **bar)


def ends(metrics: Iterable[str], first: int) -> dict[str, int]:
    """Return, for each metric, the start of the first bar from `first` on that has no total."""
    rows = sql.over(
        [_Key(WIDTH, metric, first, ALL) for metric in metrics],
        """SELECT metric, (SELECT max(start) FROM tallies t
        WHERE t.span = given.span AND t.metric = given.metric) FROM given""",
    )
    return {metric: max(first, (last or 0) + WIDTH) for metric, last in rows}


def before(moments: Iterable[tuple[str, int]], source: str) -> Counter[tuple[str, int, str]]:
    """Return the totals by metric, start of a bar and source. With no source, every one's."""
    rows = sql.over(
        [_Key(WIDTH, metric, start - WIDTH, source) for metric, start in moments],
        f"""SELECT metric, start + span, tallies.source, count
        FROM given JOIN tallies USING (span, metric, start{", source" if source else ""})""",
    )
    return Counter({row[:3]: row[3] for row in rows})
