"""The scheduler's chores for reconciliation."""

from contextlib import suppress
from datetime import datetime, timedelta

from hookkeeper import clock
from hookkeeper.reconcile import requests, resolving
from hookkeeper.settings import Settings
from hookkeeper.store import processes
from hookkeeper.store.database import transaction


def submit_due(settings: Settings, now: float) -> None:
    """Start each source's run for the latest night, once, however many nights were missed."""
    night = clock.as_datetime(now).astimezone(settings.timezone).date()
    if datetime.combine(night, settings.reconcile_at, settings.timezone).timestamp() > now:
        night -= timedelta(days=1)
    for source in settings.sources.values():
        if not source.api_key:
            continue
        # While another run is going, the turn is rolled back and taken on a later call.
        with suppress(requests.Busy), transaction():
            is_new = processes.start_chore(f"nightly-since:{source.name}", 0)
            if processes.start_chore(f"nightly:{source.name}", night.toordinal()) and not is_new:
                requests.start(source, requests.NIGHTLY)
    resolving.close_finished_events()
