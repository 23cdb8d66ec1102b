"""Keeps the counts that spare every page a scan of the events."""

import os
from bisect import bisect_left
from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

from hookkeeper import clock
from hookkeeper.store import sql
from hookkeeper.store.database import current_transaction, on_sqlite
from hookkeeper.store.states import EVENT_STATES

ALL_TIME, MINUTE, HOUR = 0, 60, 3600
DELAY_BUCKETS = (0.1, 1, 10, 60, 600, 3600, float("inf"))


class Group(NamedTuple):
    state: str
    source: str
    type: str
    cause: str


class _Count(NamedTuple):
    state: str
    source: str
    type: str
    cause: str
    shard: int
    change: int


class _Tally(NamedTuple):
    span: int
    metric: str
    start: int
    source: str
    shard: int
    change: int


class Changes:
    """One transaction's counts, written last and in order so that writers cannot deadlock."""

    def __init__(self) -> None:
        self.events: Counter[tuple[str, str, str, str]] = Counter()
        """By `Group`."""
        self.tallies: Counter[tuple[str, str]] = Counter()
        """By metric and source."""
        self.timings: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        """Seconds, by metric and source. They are tallied as `METRIC:BUCKET` and `METRIC_ms`."""

    def __call__(self) -> None:
        for (metric, source), timings in self.timings.items():
            self.tallies[f"{metric}_ms", source] += round(sum(timings) * 1000)
            for bucket, n in Counter(map(partial(bisect_left, DELAY_BUCKETS), timings)).items():
                self.tallies[f"{metric}:{DELAY_BUCKETS[bucket]}", source] += n
        now, mine = int(clock.now()), shard()
        sql.over(
            [_Count(*group, mine, n) for group, n in sorted(self.events.items()) if n],
            """INSERT INTO event_counts (state, source, type, cause, shard, count)
            SELECT * FROM given WHERE true
            ON CONFLICT (state, source, type, cause, shard)
            DO UPDATE SET count = event_counts.count + excluded.count""",
        )
        sql.over(
            [
                _Tally(span, metric, span and now - now % span, source, mine, n)
                for (metric, source), n in sorted(self.tallies.items())
                if n
                for span in (ALL_TIME, MINUTE, HOUR)
            ],
            """INSERT INTO tallies (span, metric, start, source, shard, count)
            SELECT * FROM given WHERE true
            ON CONFLICT (span, metric, start, source, shard)
            DO UPDATE SET count = tallies.count + excluded.count""",
        )


def changes() -> Changes:
    pending = current_transaction().last_writes.setdefault("counters", Changes())
    assert isinstance(pending, Changes)
    return pending


def shard() -> int:
    return 0 if on_sqlite() else os.getpid() % 8


def by_state() -> dict[str, int]:
    rows = sql.run("SELECT state, sum(count) FROM event_counts GROUP BY state")
    return dict.fromkeys(EVENT_STATES, 0) | {state: int(count) for state, count in rows}


def total(metric: str) -> int:
    [(count,)] = sql.run(
        "SELECT sum(count) FROM tallies WHERE span = 0 AND metric = :metric", metric=metric
    )
    return int(count or 0)
