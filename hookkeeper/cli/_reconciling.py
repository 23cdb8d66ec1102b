"""The steps of `hookkeeper reconcile`."""

import sys
import time
from collections.abc import Callable
from itertools import islice
from threading import Event, Thread

import click
import msgspec
from flask import Flask

from hookkeeper import clock
from hookkeeper.cli._progress import progress
from hookkeeper.cli._shared import actor
from hookkeeper.errors import UserError
from hookkeeper.jobs import tasks
from hookkeeper.processing.registry import Registry
from hookkeeper.providers.apis import ApiError
from hookkeeper.reconcile import days, events, requests
from hookkeeper.reconcile.days import Day, counted
from hookkeeper.reconcile.plan import Plan
from hookkeeper.reconcile.report import Report, diff_as_json, explain, state_of
from hookkeeper.reconcile.task import patience
from hookkeeper.reconcile.work import api_of
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import diffs, processes, runs
from hookkeeper.store.database import transaction
from hookkeeper.store.states import PENDING
from hookkeeper.times import describe_range

_SHOWN = 50


def confirm_history(source: Source, since: float, until: float | None, yes: bool) -> None:
    if yes or not requests.reaches_back(source, since):
        return
    try:
        with api_of(source) as api:
            api.client.patience = patience(time.sleep)
            plan = Plan(source, api, Registry.load(current_settings()), since, until)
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
    try:
        agreed = click.confirm("Go on?", err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise UserError("Nothing was run. To go on without being asked, add --yes.")


def run_here(app: Flask, source: Source, since: float | None, until: float | None) -> Report:
    """Run it in this process or, if another has it, follow it there and take over if that dies."""
    with transaction():
        run = requests.start(source, actor(), since, until)
        task = tasks.claim(app, requests.KIND, run.task_id)
    run_id, ended = run.id, Event()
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


def present(source: Source, report: Report, as_json: bool) -> int:
    """Return the exit code."""
    today = days.of(source, days.today())
    if as_json:
        _print_json(report, today)
    else:
        _print_text(report, today)
    if diffs.count(diffs.with_event_in(source.name, [PENDING])) and not processes.alive(
        clock.now()
    ):
        click.echo("No worker is running, so backfilled events wait for one.", err=True)
    if report.run.status != runs.COMPLETE:
        return 3
    return 1 if today.has_open_diffs or today.backlog.total else 0


def _print_json(report: Report, today: Day) -> None:
    """The differences are written one by one, since there may be a million."""
    head = msgspec.json.encode(report.as_json() | {"unfinished_events": today.backlog.counts})
    out = sys.stdout.buffer
    out.write(head[:-1] + b',"diffs":[')
    for number, diff in enumerate(report.each_diff()):
        out.write(b"," * bool(number) + msgspec.json.encode(diff_as_json(diff)))
    out.write(b"]}\n")


def _print_text(report: Report, today: Day) -> None:
    run, scope = report.run, report.scope
    lines = [f"Run {run.id} of {run.source} is {run.status}."]
    if run.until is not None:
        zone = current_settings().timezone
        if scope.types:
            lines.append(f"Events {describe_range(run.since, run.until, zone)}")
            lines.append(f"  {', '.join(scope.types)} (from {scope.basis})")
        if compared := [*scope.objects, *(f"the table {name}" for name in scope.columns)]:
            lines.append(f"Objects created {describe_range(run.objects_since, run.until, zone)}")
            lines.append(f"  {', '.join(compared)}")
    lines += [f"{step.title}: {step.count:,}" for step in report.steps if step.count]
    lines += [f"Not checked: {gap}" for gap in report.gaps] + report.notes
    for diff in islice(report.each_diff(), _SHOWN):
        lines.append(f"{state_of(diff):9}{diff.kind:20}{diff.subject_id}  {explain(diff)}")
    found = diffs.count(report.where)
    if found > _SHOWN:
        lines.append(f"The other {found - _SHOWN:,} are in --json and on the dashboard.")
    lines.append(f"Differences: {found:,}, of which open: {report.open_count:,}.")
    if report.in_question:
        lines.append(f"In question: {days.sums(report.in_question)}.")
    if earlier := diffs.count(diffs.open_of(run.source)) - report.open_count:
        lines.append(f"Open from earlier runs: {earlier:,}.")
    if backlog := ", ".join(f"{n:,} {state}" for state, n in today.backlog.counts.items()):
        amounts = f" ({days.sums(today.backlog.amounts)})" if today.backlog.amounts else ""
        lines.append(f"Events not dealt with: {backlog}{amounts}.")
    for line in lines:  # Ids come from payloads, and must not drive the terminal.
        click.echo("".join(char if char.isprintable() else "\ufffd" for char in line))
