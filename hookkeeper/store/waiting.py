"""A source's events that nobody has dealt with: the dead, the held and the overdue."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hookkeeper.store import slices
from hookkeeper.store.counters import Group
from hookkeeper.store.slices import FOREVER, Slice
from hookkeeper.store.states import DEAD, HELD, UNFINISHED

OVERDUE = "overdue"
MOST_SUMMED = 20_000
"""Amounts are not in the index, so those of more events than this would take too long to sum."""


@dataclass
class Backlog:
    counts: Counter[str]
    """By dead, held and overdue."""
    amounts: Counter[str]

    @property
    def total(self) -> int:
        return self.counts.total()


class Waiting:
    def __init__(self, source: str, overdue_before: float) -> None:
        self._groups = slices.groups(source, (DEAD, HELD, *UNFINISHED))
        self._overdue_before = overdue_before

    def has_any(self) -> bool:
        return bool(self.starts_with_any((0, FOREVER)))

    def starts_with_any(self, edges: Sequence[float]) -> set[float]:
        """Of the spans between these times, return the starts of those that have such an event."""
        spans = [part for span in pairwise(edges) for part in self._slices(*span)]
        return {part.since for part, _ in slices.first(spans, "1")}

    def between(self, since: float = 0, until: float = FOREVER) -> Backlog:
        parts, backlog = self._slices(since, until), Backlog(Counter(), Counter())
        whole = [part for part in parts if (part.since, part.until) == (0, FOREVER)]
        counted = [(part.state, self._groups[Group(*part[:4])]) for part in whole]
        rest = list(set(parts).difference(whole))
        counted += slices.select(rest, "g.state, count(*)", "true GROUP BY g.state")
        for state, count in counted:
            backlog.counts[OVERDUE if state in UNFINISHED else state] += count
        if backlog.total <= MOST_SUMMED:
            # Summed as floats, since SQLite raises where integers overflow.
            tail = "amount <> 0 AND currency IS NOT NULL GROUP BY currency"
            for currency, amount in slices.select(parts, "currency, sum(amount * 1.0)", tail):
                backlog.amounts[currency] += int(amount)
        return backlog

    def _slices(self, since: float, until: float) -> list[Slice]:
        stuck = [group for group in self._groups if group.state not in UNFINISHED]
        slow = [group for group in self._groups if group.state in UNFINISHED]
        overdue = slices.of(slow, since, min(until, self._overdue_before))
        return slices.of(stuck, since, until) + overdue
