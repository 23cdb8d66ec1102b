"""Conditions of reconciliation: it found differences, did not see everything, or did not run."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from hookkeeper import clock
from hookkeeper.alerts.condition import Condition, spell
from hookkeeper.settings import Settings, Source
from hookkeeper.store import diffs, runs
from hookkeeper.store.counters import HOUR

_PATH = "/reconciliation"
_MOST_COUNTED = 100


def conditions(settings: Settings, now: float) -> Iterator[Condition]:
    for source in settings.sources.values():
        if source.api_key:
            yield from _open_diffs(source, settings)
            yield from _latest_run(source, settings, now)


def _open_diffs(source: Source, settings: Settings) -> Iterator[Condition]:
    if count := len(diffs.page(diffs.open_of(source.name), limit=_MOST_COUNTED)):
        yield Condition(
            "reconciliation-open",
            source.name,
            f"Reconciliation of {source.name} has open differences",
            f"Open: {count}{' or more' if count == _MOST_COUNTED else ''}.",
            _PATH,
            source.owner,
            # A backfilled event's difference closes at the first chore after it has finished.
            after=3 * settings.alerts.steady_seconds,
        )


def _latest_run(source: Source, settings: Settings, now: float) -> Iterator[Condition]:
    name, run = source.name, runs.latest_routine(source.name)
    if run and run.status != runs.COMPLETE:
        # A run reads as partial from its start, so one that is going well is given time.
        going_well = run.finished_at is None and not run.problem
        outcome = "failed" if run.status == runs.FAILED else "is partial"
        yield Condition(
            "reconciliation-partial",
            name,
            f"Reconciliation of {name} did not see everything",
            f"The run of {run.day} {'has not finished' if going_well else outcome}.",
            _PATH,
            source.owner,
            after=6 * HOUR if going_well else 0,
        )
    if run is None or run.started_at < _latest_night(settings, now - HOUR):
        yield Condition(
            "reconciliation-missed",
            name,
            f"Reconciliation of {name} did not run",
            f"The last run started {spell(now - run.started_at)} ago." if run else "None has.",
            _PATH,
            source.owner,
            # A new source waits for its first night. After downtime, the missed run starts at once.
            after=2 * settings.alerts.steady_seconds if run else 26 * HOUR,
        )


def _latest_night(settings: Settings, before: float) -> float:
    day = clock.as_datetime(before).astimezone(settings.timezone).date()
    night = datetime.combine(day, settings.reconcile_at, settings.timezone)
    return (night if night.timestamp() <= before else night - timedelta(days=1)).timestamp()
