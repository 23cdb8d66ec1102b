"""APScheduler calls the chores. The database decides which scheduler gets each turn."""

from pkgutil import resolve_name

from apscheduler.schedulers.background import BackgroundScheduler
from flask import Flask

from hookkeeper import clock
from hookkeeper.jobs.loop import survive
from hookkeeper.settings import Settings
from hookkeeper.store import processes
from hookkeeper.store.database import transaction

NIGHTLY = "hookkeeper.reconcile.nightly:submit_due"
CHORES = {
    NIGHTLY: 60,
}
"""Each takes the settings and the time, does one bounded batch and is safe to run twice."""


def start_scheduler(app: Flask) -> BackgroundScheduler:
    settings: Settings = app.config["SETTINGS"]
    scheduler = BackgroundScheduler(
        timezone=settings.timezone, job_defaults={"misfire_grace_time": None}
    )
    now, at = clock.as_datetime(clock.now()), settings.reconcile_at
    for chore, seconds in CHORES.items():
        arguments = (app, chore, seconds)
        scheduler.add_job(_run, "interval", arguments, seconds=seconds, next_run_time=now)
    # The nightly run is keyed on its date, so it needs no turn. Its chore makes up missed nights.
    scheduler.add_job(
        _run, "cron", (app, NIGHTLY), hour=at.hour, minute=at.minute, second=at.second
    )
    scheduler.add_job(_run, "date", (app, NIGHTLY))
    scheduler.start()
    return scheduler


def _run(app: Flask, chore: str, seconds: int | None = None) -> None:
    with app.app_context():
        try:
            now = clock.now()
            if seconds:
                with transaction():
                    if not processes.start_chore(chore, int(now - now % seconds)):
                        return
            resolve_name(chore)(app.config["SETTINGS"], now)
        except Exception as error:
            survive(error)
