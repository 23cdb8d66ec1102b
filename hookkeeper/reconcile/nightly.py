"""The scheduler's chores for reconciliation."""

from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from hookkeeper import clock
from hookkeeper.alerts import outbox
from hookkeeper.reconcile import days, requests, resolving
from hookkeeper.settings import Settings, Source
from hookkeeper.store import diffs, processes
from hookkeeper.store.database import transaction
from hookkeeper.store.tables.reconciliation import Run


def submit_due(settings: Settings, now: float) -> None:
    """Start each source's run for the latest night, once, however many nights were missed."""
    night = _latest_night(settings, now)
    for source in days.sources():
        # While another run is going, the turn is rolled back and taken on a later call.
        with suppress(requests.Busy), transaction():
            is_new = processes.start_chore(f"nightly-since:{source.name}", 0)
            if processes.start_chore(f"nightly:{source.name}", night) and not is_new:
                requests.start(source, requests.NIGHTLY)
        resolving.close_finished_events(source.name)
        resolving.close_passing(source, now)


def summarize(settings: Settings, source: Source, run: Run) -> None:
    """Send the source's verdict, once for each night. The run may have passed midnight."""
    backlog = days.of(source, days.today()).backlog
    day = replace(days.of(source, date.fromisoformat(run.day)), backlog=backlog)
    state, verdict = days.verdict([day])
    if amounts := diffs.amounts(diffs.open_of(source.name)):
        verdict += f" In question: {days.sums(amounts)}."
    with transaction():
        if processes.start_chore(f"summary:{source.name}", _latest_night(settings, run.started_at)):
            title = f"Reconciliation of {source.name} on {day.date}: {state}"
            path = f"/reconciliation/days/{source.name}/{day.date}"
            outbox.post_summary(settings, title, verdict, path)


def _latest_night(settings: Settings, now: float) -> int:
    """Nights are numbered by their local date, so a change of the clocks repeats none."""
    today = clock.as_datetime(now).astimezone(settings.timezone).date()
    due_at = datetime.combine(today, settings.reconcile_at, settings.timezone).timestamp()
    return today.toordinal() - (due_at > now)
