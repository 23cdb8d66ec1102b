"""Events that nobody has dealt with: the dead, the held and the overdue."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property

from hookkeeper.store import groups, slices
from hookkeeper.store.counters import Group
from hookkeeper.store.slices import FOREVER, Slice
from hookkeeper.store.states import DEAD, HELD, UNFINISHED

OVERDUE = "overdue"
MOST_SUMMED = 20_000
"""Amounts are not in the index, so a source with more events than this gets no sum."""

BySource = defaultdict[str, Counter[str]]


class Backlog:
    """Those of one span of time. Each figure is read when first asked for, for every source."""

    def __init__(self, parts: list[Slice], sizes: Mapping[Group, int]) -> None:
        self._parts = parts
        self._whole = {p: sizes[Group(*p[:4])] for p in parts if (p.since, p.until) == (0, FOREVER)}
        self._rest = [part for part in parts if part not in self._whole]

    @cached_property
    def sources(self) -> set[str]:
        """Those that have any, which is quicker to tell than how many."""
        found = (part for part, _ in slices.first(self._rest, "1"))
        return {part.source for part in (*self._whole, *found)}

    @cached_property
    def counts(self) -> BySource:
        """By dead, held and overdue."""
        rows = [(part.source, part.state, size) for part, size in self._whole.items()]
        rows += slices.select(self._rest, "g.source, g.state, count(*)", "true GROUP BY 1, 2")
        found: BySource = defaultdict(Counter)
        for source, state, count in rows:
            found[source][OVERDUE if state in UNFINISHED else state] += count
        return found

    @cached_property
    def amounts(self) -> BySource:
        """By currency. They are summed as floats, since SQLite raises where integers overflow."""
        few = [part for part in self._parts if 0 < self.counts[part.source].total() <= MOST_SUMMED]
        columns = "g.source, currency, sum(amount * 1.0)"
        tail = "amount <> 0 AND currency IS NOT NULL GROUP BY 1, 2"
        found: BySource = defaultdict(Counter)
        for source, currency, amount in slices.select(few, columns, tail):
            found[source][currency] += int(amount)
        return found


class Waiting:
    def __init__(self, overdue_before: Mapping[str, float]) -> None:
        """`overdue_before` has a time for each source that is wanted."""
        choice = groups.Choice((DEAD, HELD, *UNFINISHED), list(overdue_before))
        self._sizes = {Group(*key): n for key, n in groups.counts(choice, *Group._fields).items()}
        self._overdue_before = overdue_before

    def between(self, since: float = 0, until: float = FOREVER) -> Backlog:
        parts = []
        for group in self._sizes:
            end = self._overdue_before[group.source] if group.state in UNFINISHED else FOREVER
            parts += slices.of([group], since, min(until, end))
        return Backlog(parts, self._sizes)
