"""Reads tallies over time, for charts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hookkeeper.store import running_totals, sql
from hookkeeper.store.counters import HOUR, MINUTE


class Period(NamedTuple):
    """The latest `bars` stretches of `width` seconds. The last is still going on."""

    width: int
    bars: int

    def starts(self, now: float) -> range:
        end = int(now) // self.width * self.width + self.width
        return range(end - self.bars * self.width, end, self.width)


DAY, WEEK = Period(HOUR, 24), Period(running_totals.WIDTH, 42)
TRAFFIC = ("received", "backfilled", "duplicates", "failed", "rejected", "finished", "delay_ms")
_LATE_SECONDS = 600
"""How long after an hour's end a slow commit or a slow clock may still add to it."""


def sum_ahead(_settings: object, now: float) -> None:
    """The chore. The bars that it has not reached are read from their hours."""
    if any(map(first_hour, TRAFFIC)):  # An unused database stays empty, so that it can be restored.
        running_totals.extend(TRAFFIC, WEEK.starts(now - _LATE_SECONDS)[:-1])


def by_source(metrics: Iterable[str], starts: range, source: str = "") -> Counter[tuple[str, str]]:
    """Count by metric and source."""
    ends = _summed_ahead(metrics, starts)
    rows = _summed(ends, starts, "source", source)
    found = Counter({(metric, name): count for metric, name, count in rows})
    edges = [(m, at) for m, end in ends.items() if end > starts.start for at in (starts.start, end)]
    for (metric, at, name), total in running_totals.before(edges, source).items():
        if name != running_totals.ALL:
            found[metric, name] += -total if at == starts.start else total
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
    ends, name = _summed_ahead(metrics, starts), source or running_totals.ALL
    found = {metric: [0] * len(starts) for metric in ends}
    bars = [(m, at) for m, end in ends.items() for at in starts if at < end]
    totals = running_totals.before({(m, at + n) for m, at in bars for n in (0, starts.step)}, name)
    for metric, at in bars:
        count = totals[metric, at + starts.step, name] - totals[metric, at, name]
        found[metric][starts.index(at)] = count
    for metric, start, count in _summed(ends, starts, "start", source):
        found[metric][(start - starts.start) // starts.step] += count
    return found


def first_hour(metric: str) -> int | None:
    query = "SELECT min(start) FROM tallies WHERE span = :span AND metric = :metric"
    [(start,)] = sql.run(query, span=HOUR, metric=metric)
    return None if start is None else int(start)


def _summed_ahead(metrics: Iterable[str], starts: range) -> dict[str, int]:
    """Return, for each metric, the time up to which running totals answer."""
    if starts.step == WEEK.width:
        return running_totals.ends(metrics, starts.start)
    return dict.fromkeys(metrics, starts.start)


def _summed(
    since: Mapping[str, int], starts: range, by: str, source: str = ""
) -> list[tuple[str, Any, int]]:
    """Sum each metric from its own time on. Grouping each apart is twice as quick."""
    named = {f"metric_{n}": metric for n, metric in enumerate(since)}
    query = " UNION ALL ".join(
        f"""SELECT '{name}', {by}, sum(count) FROM tallies WHERE metric = :{name}
        AND {_within(starts, f"since_{name}")} {"AND source = :source" if source else ""}
        GROUP BY {by}"""
        for name in named
    )
    values = {"until": starts.stop, "source": source, **named}
    values |= {f"since_{name}": since[metric] for name, metric in named.items()}
    rows = sql.run(query, **values) if named else ()
    return [(named[name], key, int(count)) for name, key, count in rows]


def _within(starts: range, since: str = "since") -> str:
    span = HOUR if starts.step % HOUR == 0 else MINUTE
    return f"span = {span} AND start >= :{since} AND start < :until"
