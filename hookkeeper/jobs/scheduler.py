"""APScheduler calls the chores. The database decides which scheduler gets each turn."""

import time
from collections.abc import Iterable
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from flask import Flask

from hookkeeper import clock
from hookkeeper.jobs.loop import survive
from hookkeeper.settings import Settings
from hookkeeper.store import processes
from hookkeeper.store.database import transaction

if TYPE_CHECKING:
    from apscheduler.schedulers.background import BackgroundScheduler

NIGHTLY = "hookkeeper.reconcile.nightly:submit_due"
_SKEW_SECONDS = 300
"""How far apart the clocks of two schedulers may be, and they still take each turn once."""


class Chore(NamedTuple):
    """The function takes the settings and the time, and is safe to run twice.

    It does one bounded batch or, as a generator, yields after each so that it can be stopped.
    """

    function: str
    seconds: int
    takes_turns: bool = True


def _alert_chores(settings: Settings) -> list[Chore]:
    seconds = settings.alerts.check_seconds
    return [
        Chore("hookkeeper.alerts.watch:check", seconds),
        Chore("hookkeeper.alerts.outbox:send_due", min(seconds, 2), takes_turns=False),
        Chore("hookkeeper.alerts.lifeline:watch_database", seconds, takes_turns=False),
    ]


def start_scheduler(app: Flask) -> "BackgroundScheduler":
    settings: Settings = app.config["SETTINGS"]
    chores = [
        *_alert_chores(settings),
        Chore(NIGHTLY, 60),
        Chore("hookkeeper.store.rejections:prune", 300),
        Chore("hookkeeper.store.trends:sum_ahead", 600),
        Chore("hookkeeper.operations.bulk:tidy", 180),
        Chore("hookkeeper.operations.triage:resolve_emptied", 180),
        Chore("hookkeeper.operations.retention:prune_daily", 600),
    ]
    if settings.alerts.heartbeat_url:
        chores.append(Chore("hookkeeper.alerts.lifeline:beat", settings.alerts.check_seconds))
    scheduler, at = _start(app, chores), settings.reconcile_at
    # The nightly run is keyed on its date, so it needs no turn. Its chore makes up missed nights.
    nightly = partial(_run, app, scheduler, Chore(NIGHTLY, 0, takes_turns=False))
    scheduler.add_job(nightly, "cron", hour=at.hour, minute=at.minute, second=at.second)
    scheduler.add_job(nightly, "date")
    return scheduler


def start_lookout(app: Flask) -> "BackgroundScheduler":
    return _start(app, _alert_chores(app.config["SETTINGS"]))


def _start(app: Flask, chores: Iterable[Chore]) -> "BackgroundScheduler":
    from apscheduler.schedulers.background import BackgroundScheduler

    scheduler = BackgroundScheduler(
        timezone=app.config["SETTINGS"].timezone, job_defaults={"misfire_grace_time": None}
    )
    now = clock.as_datetime(time.time())
    for chore in chores:
        run = partial(_run, app, scheduler, chore)
        scheduler.add_job(run, "interval", seconds=chore.seconds, next_run_time=now)
    scheduler.start()
    return scheduler


def _run(app: Flask, scheduler: "BackgroundScheduler", chore: Chore) -> None:
    with app.app_context():
        try:
            now = clock.now()
            if chore.takes_turns:
                period, slack = int(now - now % chore.seconds), chore.seconds + _SKEW_SECONDS
                with transaction():
                    if not processes.start_chore(chore.function, period, slack):
                        return
            batches = resolve_name(chore.function)(app.config["SETTINGS"], now)
            for _ in batches or ():
                if not scheduler.running:
                    return
        except Exception as error:
            survive(error)
