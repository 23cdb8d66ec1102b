"""Each day's verdict for a source. It follows from the present state, and is never stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property

from hookkeeper import clock
from hookkeeper.money import format_money
from hookkeeper.reconcile import requests, resolving
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import diffs, runs
from hookkeeper.store.runs import COMPLETE
from hookkeeper.store.tables.reconciliation import Run, SignOff
from hookkeeper.store.waiting import Backlog, Waiting

CLEAN, REPAIRED, OPEN, PARTIAL, NOT_RUN = "clean", "repaired", "open", "partial", "not run"
WORST_FIRST = (PARTIAL, OPEN, NOT_RUN, REPAIRED, CLEAN)
EARLIEST = date(2000, 1, 1)


@dataclass
class Day:
    source: str
    date: date
    runs: list[Run]
    waiting: Waiting
    has_backlog: bool
    has_open_diffs: bool
    sign_off: SignOff | None

    @cached_property
    def backlog(self) -> Backlog:
        """That day's events; for today, those of earlier days too."""
        if self.date == today():
            return self.waiting.between()
        return self.waiting.between(midnight(self.date), midnight(self.date + timedelta(days=1)))

    @property
    def run(self) -> Run | None:
        """The run that speaks for the day. One over a chosen range does not undo a routine one."""
        routine = [r for r in self.runs if r.asked_since is None and r.asked_until is None]
        return (routine or self.runs)[-1] if self.runs else None

    @property
    def found(self) -> int:
        return sum(run.found for run in self.runs)

    @property
    def state(self) -> str:
        if self.run and self.run.status != COMPLETE:
            return PARTIAL
        if self.has_backlog or self.has_open_diffs:
            return OPEN
        if self.run is None:
            return NOT_RUN
        return REPAIRED if self.found else CLEAN

    @property
    def is_worse_than_signed(self) -> bool:
        signed = self.sign_off
        if signed is None or self.state in (CLEAN, REPAIRED):
            return False
        later = any(run.started_at > signed.at and run.found for run in self.runs)
        return later or WORST_FIRST.index(self.state) < WORST_FIRST.index(signed.state)


def sources() -> list[Source]:
    """Return the sources that are reconciled."""
    return [source for source in current_settings().sources.values() if source.api_key]


def source_named(name: str) -> Source | None:
    return next((source for source in sources() if source.name == name), None)


def today() -> date:
    return date.fromisoformat(requests.day_of(clock.now()))


def of(source: Source, day: date) -> Day:
    return between(source, day, day)[0]


def between(source: Source, first: date, last: date) -> list[Day]:
    resolving.close_finished_events(source.name)
    now, present, span = clock.now(), today(), (first.isoformat(), last.isoformat())
    dates = [first + timedelta(days=n) for n in range((last - first).days + 1)]
    edges = [midnight(day) for day in (*dates, last + timedelta(days=1))]
    waiting = Waiting(source.name, now - max(source.reconcile.settle_seconds, 60))
    backed_up = waiting.starts_with_any(edges)
    every_run, sign_offs = runs.between(source.name, *span), runs.sign_offs(source.name, *span)
    first_open = diffs.first_seen(diffs.open_of(source.name))
    days = []
    for day, start in zip(dates, edges, strict=False):
        its_runs = [run for run in every_run if run.day == day.isoformat()]
        reached = day == present or (its_runs and its_runs[-1].id >= (first_open or 0))
        is_open = bool(first_open and reached)
        has_backlog = waiting.has_any() if day == present else start in backed_up
        signed = sign_offs.get(str(day))
        days.append(Day(source.name, day, its_runs, waiting, has_backlog, is_open, signed))
    return days


def midnight(day: date) -> float:
    return datetime.combine(day, time(), current_settings().timezone).timestamp()


def verdict(days: list[Day]) -> tuple[str, str]:
    """Return the worst of today's states, and one sentence about all the sources."""
    if not days:
        return NOT_RUN, "No source is reconciled, because none has an api_key."
    state = min((day.state for day in days), key=WORST_FIRST.index)
    clauses = [
        f"{names} {what}"
        for what, names in {
            "is being checked now": _names(d for d in days if d.run and requests.is_running(d.run)),
            "was not checked in full": _names(
                d for d in days if d.state == PARTIAL and d.run and not requests.is_running(d.run)
            ),
            "has not been checked today": _names(day for day in days if day.run is None),
        }.items()
        if names
    ]
    if count := sum(diffs.count(diffs.open_of(day.source)) for day in days if day.has_open_diffs):
        clauses.append(counted(count, "difference is open", "differences are open"))
    if count := sum(day.backlog.total for day in days if day.has_backlog):
        clauses.append(counted(count, "event is", "events are") + " dead, held or overdue")
    if clauses:
        return state, f"Today is not settled: {_joined(clauses)}."
    if count := sum(day.found for day in days):
        found = counted(count, "difference was", "differences were")
        return state, f"Today is settled: {found} found and dealt with."
    return state, "Today is clean: everything checked matches the provider."


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def sums(amounts: dict[str, int]) -> str:
    return ", ".join(format_money(amount, code) for code, amount in sorted(amounts.items()))


def _names(days: Iterable[Day]) -> str:
    names = [day.source for day in days]
    return f"each of {_joined(names)}" if len(names) > 1 else "".join(names)


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
