"""Runs a reconciliation from a terminal."""

import time
from collections.abc import Callable
from threading import Event, Thread

import click
from flask import Flask

from hookkeeper import clock
from hookkeeper.cli._progress import progress
from hookkeeper.cli._shared import actor, confirm
from hookkeeper.jobs import stand_in, tasks
from hookkeeper.jobs.preflight import load_here
from hookkeeper.providers.apis import ApiError
from hookkeeper.reconcile import backfill, events, requests
from hookkeeper.reconcile.days import counted
from hookkeeper.reconcile.plan import Plan
from hookkeeper.reconcile.report import Report
from hookkeeper.reconcile.task import patience
from hookkeeper.reconcile.work import api_of
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import runs
from hookkeeper.store.database import transaction


def confirm_history(source: Source, since: float, until: float | None) -> None:
    if not requests.reaches_back(source, since):
        return
    try:
        with api_of(source) as api:
            api.client.patience = patience(time.sleep)
            plan = Plan(source, api, load_here(current_settings()), since, until)
            missed, steps = events.handlers_before_origin(plan)
    except ApiError as error:
        click.echo(
            f"Cannot tell how many handlers would fire, so nothing was run. {error}", err=True
        )
        raise SystemExit(3) from None
    click.echo(
        f"This reaches back before {source.name} received its first delivery. From that time, "
        f"{counted(missed, 'event', 'events')} would be backfilled and "
        f"{counted(steps.total(), 'handler', 'handlers')} would fire.",
        err=True,
    )
    for step, count in steps.most_common():
        click.echo(f"  {step}: {count:,}", err=True)
    confirm("Go on?", otherwise="Nothing was run.")


def run_here(app: Flask, source: Source, since: float | None, until: float | None) -> Report:
    """Run it in this process or, if another has it, follow it there and take over if that dies."""
    with transaction():
        run = requests.start(source, actor(), since, until)
        task = tasks.claim(app, requests.KIND, run.task_id)
    run_id, ended = run.id, Event()
    backfill.stand_in.set(_stand_in)
    with progress() as show:
        Thread(target=_watch, args=(app, run_id, show, ended), daemon=True).start()
        try:
            while task is None and (requests.is_running(run) or _is_due(run.id)):
                time.sleep(0.2)
                with transaction():
                    task = tasks.claim(app, requests.KIND, run.task_id)
            if task:
                tasks.run(app, task, Event())
        except KeyboardInterrupt:
            if task:
                requests.cancel(_report(run_id).run, actor())
            click.echo("Stopped. The same command goes on from here.", err=True)
        finally:
            ended.set()
    return _report(run_id)


def _stand_in() -> None:
    click.echo("No worker is running, so this command does the work that is due.", err=True)
    stand_in.work_off(current_settings().path)


def _report(run_id: int) -> Report:
    run = runs.get(run_id)
    assert run
    return Report(run)


def _is_due(run_id: int) -> bool:
    resumes_at = _report(run_id).resumes_at
    return resumes_at is not None and resumes_at <= clock.now()


def _watch(app: Flask, run_id: int, show: Callable[[str, float], None], ended: Event) -> None:
    with app.app_context():
        while not ended.wait(0.5):
            report = _report(run_id)
            done, steps = report.progress
            show(f"{report.current_step}, {report.checked:,} checked", done / steps)
