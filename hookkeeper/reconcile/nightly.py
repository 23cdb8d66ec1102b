"""The scheduler's chores for reconciliation."""

from contextlib import suppress
from datetime import datetime

from hookkeeper import clock
from hookkeeper.alerts import outbox
from hookkeeper.reconcile import days, requests, resolving
from hookkeeper.settings import Settings, Source
from hookkeeper.store import diffs, processes
from hookkeeper.store.database import transaction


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


def summarize(settings: Settings, source: Source) -> None:
    """Send the source's verdict, once for each night."""
    today = days.of(source, days.today())
    state, verdict = days.verdict([today])
    if amounts := diffs.amounts(diffs.open_of(source.name)):
        verdict += f" In question: {days.sums(amounts)}."
    with transaction():
        if processes.start_chore(f"summary:{source.name}", _latest_night(settings, clock.now())):
            title = f"Reconciliation of {source.name} on {today.date}: {state}"
            path = f"/reconciliation/days/{source.name}/{today.date}"
            outbox.post_summary(settings, title, verdict, path)


def _latest_night(settings: Settings, now: float) -> int:
    """Nights are numbered by their local date, so a change of the clocks repeats none."""
    today = clock.as_datetime(now).astimezone(settings.timezone).date()
    due_at = datetime.combine(today, settings.reconcile_at, settings.timezone).timestamp()
    return today.toordinal() - (due_at > now)
