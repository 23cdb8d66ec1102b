"""Prints the report of `hookkeeper reconcile`."""

import sys
from itertools import islice

import click
import msgspec

from hookkeeper.reconcile import days
from hookkeeper.reconcile.days import Day
from hookkeeper.reconcile.differences import diff_as_json, explain, state_of
from hookkeeper.reconcile.report import Report
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import diffs, runs
from hookkeeper.text import printable
from hookkeeper.times import describe_range

_SHOWN = 50


def present(source: Source, report: Report, as_json: bool) -> int:
    """Return the exit code."""
    today = days.of(source, days.today())
    if as_json:
        _print_json(report, today)
    else:
        _print_text(report, today)
    if report.run.status != runs.COMPLETE:
        return 3
    return 1 if today.open_diffs or today.unfinished else 0


def _print_json(report: Report, today: Day) -> None:
    """The differences are written one by one, since there may be a million."""
    head = msgspec.json.encode(report.as_json() | {"unfinished_events": today.unfinished})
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
    if backlog := ", ".join(f"{n:,} {state}" for state, n in today.unfinished.items()):
        amounts = f" ({days.sums(today.unfinished_amounts)})" if today.unfinished_amounts else ""
        lines.append(f"Events not dealt with: {backlog}{amounts}.")
    for line in lines:  # Ids come from payloads, and must not drive the terminal.
        click.echo(printable(line))
