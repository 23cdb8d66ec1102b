"""Each day's verdict for a source. It follows from the present state, and is never stored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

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
_MOST_NAMED = 4


@dataclass
class Day:
    source: str
    date: date
    runs: list[Run]
    running: set[int]
    """The ids of runs that are going now."""
    open_diffs: int
    sign_off: SignOff | None
    backlog: Backlog
    """That day's events; for today, those of earlier days too."""

    @property
    def unfinished(self) -> Counter[str]:
        return self.backlog.counts[self.source]

    @property
    def unfinished_amounts(self) -> Counter[str]:
        return self.backlog.amounts[self.source]

    @property
    def is_running(self) -> bool:
        return self.run is not None and self.run.id in self.running

    @property
    def run(self) -> Run | None:
        """The run that speaks for the day. One over a chosen range does not undo a routine one."""
        return (self.routine_runs or self.runs)[-1] if self.runs else None

    @property
    def routine_runs(self) -> list[Run]:
        """Only these can settle a day: a chosen range says nothing about the rest."""
        return [run for run in self.runs if run.asked_since is None and run.asked_until is None]

    @property
    def found(self) -> int:
        return sum(run.found for run in self.runs)

    @property
    def state(self) -> str:
        if self.run and self.run.status != COMPLETE:
            return PARTIAL
        if self.open_diffs or self.source in self.backlog.sources:
            return OPEN
        if not self.routine_runs:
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
    return on([source], day)[0]


def on(sources: Sequence[Source], day: date) -> list[Day]:
    return [calendar[0] for calendar in between(sources, day, day)]


def between(sources: Sequence[Source], first: date, last: date) -> list[list[Day]]:
    """Return each source's days. Many sources take as many statements as one."""
    names, span = [source.name for source in sources], (str(first), str(last))
    resolving.close_finished_events(names[0] if len(names) == 1 else None)
    now, present = clock.now(), today()
    waiting = Waiting({s.name: now - max(s.reconcile.settle_seconds, 60) for s in sources})
    backlogs = {
        day: waiting.between() if day == present else waiting.between(*_edges(day))
        for day in (first + timedelta(days=n) for n in range((last - first).days + 1))
    }
    every_run, runs_of = runs.between(names, *span), defaultdict(list)
    for run in every_run:
        runs_of[run.source, run.day].append(run)
    running, sign_offs = requests.running(every_run), runs.sign_offs(names, *span)
    still_open = diffs.open_by_source(names)

    def day_of(name: str, day: date) -> Day:
        its_runs, signed = runs_of[name, str(day)], sign_offs.get((name, str(day)))
        count, first_run_id = still_open.get(name, (0, 0))
        reached = day == present or (its_runs and its_runs[-1].id >= first_run_id)
        return Day(name, day, its_runs, running, count if reached else 0, signed, backlogs[day])

    return [[day_of(name, day) for day in backlogs] for name in names]


def today_among(calendars: list[list[Day]]) -> list[Day]:
    """Return today for each calendar's source, though the calendars may end earlier."""
    lasts, present = [calendar[-1] for calendar in calendars], today()
    if all(day.date == present for day in lasts):
        return lasts
    return on([current_settings().sources[day.source] for day in lasts], present)


def _edges(day: date) -> tuple[float, float]:
    return midnight(day), midnight(day + timedelta(days=1))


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
            "is being checked now": _names(day for day in days if day.is_running),
            "was not checked in full": _names(
                day for day in days if day.state == PARTIAL and not day.is_running
            ),
            "has not been checked today": _names(day for day in days if day.run is None),
            "has been checked only over a chosen range": _names(
                day for day in days if day.run and not day.routine_runs
            ),
        }.items()
        if names
    ]
    if count := sum(day.open_diffs for day in days):
        clauses.append(counted(count, "difference is open", "differences are open"))
    if count := sum(day.unfinished.total() for day in days):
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
    if len(names) > _MOST_NAMED:
        return f"each of {len(names):,} sources"
    return f"each of {_joined(names)}" if len(names) > 1 else "".join(names)


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
