import sys
import time
from threading import Event, Thread
from typing import TYPE_CHECKING

import click

from hookkeeper.cli._progress import progress
from hookkeeper.cli._shared import actor, config_option, confirm, opened_app, source_named
from hookkeeper.errors import UserError

if TYPE_CHECKING:
    from flask import Flask

    from hookkeeper.store.tables.desk import BulkRun


@click.command("replay")
@config_option
@click.argument("event_ids", metavar="[EVENT_ID]...", nargs=-1)
@click.option("--source", help="Only this source's events.")
@click.option("--state", "states", multiple=True, help="Only events in this state. Repeatable.")
@click.option("--type", "event_type", help="Only this type. * stands for any text.")
@click.option("--from", "start", metavar="TIME", help="Received since, as in 2026-03-02 or 2h.")
@click.option("--to", "end", metavar="TIME", help="Received before. A date includes that day.")
@click.option("--again", is_flag=True, help="Also repeat the steps that succeeded.")
@click.option("--skip-superseded", is_flag=True, help="Leave out what newer events have overtaken.")
@click.option("--dry-run", is_flag=True, help="Show what would be replayed, and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def command(
    event_ids: tuple[str, ...],
    source: str | None,
    states: tuple[str, ...],
    event_type: str | None,
    start: str | None,
    end: str | None,
    again: bool,
    skip_superseded: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Replay stored events, by the provider's ids or by a filter.

    It runs the steps that never succeeded and those that newly match. If no worker is running,
    it runs them itself.
    """
    from dataclasses import replace

    from hookkeeper.operations import bulk, typed_ids
    from hookkeeper.operations.event_filter import EventFilter

    query = {"source": source, "state": ",".join(states), "type": event_type}
    query |= {"from": start, "to": end}
    if not (event_ids or any(value and value.strip() for value in query.values())):
        raise UserError("Say which events: give their ids, or --state, --source, --from or --to.")
    with opened_app() as app:
        settings = app.config["SETTINGS"]
        if source:
            source_named(settings, source)
        events = EventFilter.parse(query, settings.timezone)
        if event_ids:
            events = replace(events, pks=typed_ids.find(event_ids, source))
        run = bulk.prepare("replay", events, actor(), again=again, wait=True)
        _describe(run, skip_superseded)
        if dry_run or not run.total:
            click.echo("Nothing was replayed.")
            return
        # Naming events is as good as a yes, unless their steps would be repeated.
        if not yes and (again or not event_ids):
            confirm("Replay them?", otherwise="Nothing was replayed.")
        alone = _stands_in(app)  # If the handlers are broken, nothing must be left queued.
        run = bulk.start(run.id, actor(), skip_superseded=skip_superseded)
        try:
            _follow(app, run, alone)
        except KeyboardInterrupt:
            run = bulk.cancel(run.id, actor())
            click.echo(f"Cancelled after {run.acted:,} of {run.chosen:,}.", err=True)
            sys.exit(130)
        _report(run)


def _describe(run: "BulkRun", skip_superseded: bool) -> None:
    def listed(name: str) -> str:
        counts = list(run.breakdown[name].items())
        shown = ", ".join(f"{count:,} {value}" for value, count in counts[:8])
        return shown + (", ..." if counts[8:] else "")

    click.echo(f"{run.scope}: {run.total:,} to replay{' again' if run.again else ''}.")
    for name in ("states", "sources", "types") if run.total else ():
        click.echo(f"  {name.capitalize()}: {listed(name)}")
    if run.superseded:
        fate = "They are left out." if skip_superseded else "--skip-superseded leaves them out."
        click.echo(f"  Superseded by newer events: {run.superseded:,} of these. {fate}")
    if run.breakdown["left_out"]:
        click.echo(f"  Not replayed: {listed('left_out')}")


def _stands_in(app: "Flask") -> bool:
    from hookkeeper import clock
    from hookkeeper.jobs.preflight import load_here
    from hookkeeper.store import processes

    if any(process.role == "worker" for process in processes.alive(clock.now())):
        return False
    load_here(app.config["SETTINGS"])
    click.echo("No worker is running, so this command does the work that is due.")
    return True


def _follow(app: "Flask", run: "BulkRun", alone: bool) -> None:
    from hookkeeper.jobs.stand_in import work_off
    from hookkeeper.operations.bulk import cancel
    from hookkeeper.store import bulk

    ended = Event()
    watcher = Thread(target=_show_progress, args=(app, run.id, ended))
    watcher.start()  # Apart, since doing the work here returns only when all of it is done.
    try:
        while bulk.find(run.id) and run.finished_at is None:
            if error := bulk.failure(run):
                raise UserError(f"The replay stopped after {run.acted:,}: {error}")
            alone = alone or _stands_in(app)
            if alone and not work_off(app.config["SETTINGS"].path, ["bulk"]):
                run = cancel(run.id, actor())
                raise UserError(f"The replay stopped after {run.acted:,}: no worker could start.")
            time.sleep(0.1)
    finally:
        ended.set()
        watcher.join()


def _show_progress(app: "Flask", run_id: int, ended: Event) -> None:
    from hookkeeper.store import bulk

    with app.app_context(), progress() as show:
        while not ended.wait(0.2) and (run := bulk.find(run_id)):
            show("Replaying", (run.acted + run.skipped) / (run.chosen or 1))


def _report(run: "BulkRun") -> None:
    from hookkeeper.store import bulk
    from hookkeeper.store.states import EVENT_STATES

    results = bulk.results(run.id)
    now = ", ".join(f"{results.pop(state):,} {state}" for state in EVENT_STATES if state in results)
    click.echo(f"Replayed {run.acted:,} of {run.chosen:,}.{f' Now: {now}.' if now else ''}")
    for why, count in results.items():
        click.echo(f"  Skipped {count:,}: {why}")
