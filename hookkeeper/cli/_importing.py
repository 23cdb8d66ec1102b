"""Imports a source's history from a terminal."""

import time
from collections.abc import Sequence
from contextlib import suppress

import click

from hookkeeper.cli._progress import progress
from hookkeeper.cli._shared import actor
from hookkeeper.jobs.preflight import load_here
from hookkeeper.providers.apis.errors import ApiError, Disconnected, WrongKey
from hookkeeper.reconcile import history
from hookkeeper.reconcile.plan import Plan
from hookkeeper.reconcile.task import patience
from hookkeeper.reconcile.work import api_of
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import audit
from hookkeeper.store.database import transaction


def import_history(source: Source, asked: Sequence[str]) -> bool:
    """Return whether everything was loaded."""
    with api_of(source) as api:
        api.client.patience = patience(time.sleep)
        types = history.types_to_load(source, api, asked)
        try:
            plan = history.plan_for(source, api, load_here(current_settings()), types)
        except ApiError as error:
            click.echo(f"Nothing was imported. {error}", err=True)
            return False
        for note in plan.notes:
            click.echo(note, err=True)
        with transaction():
            audit.record(actor(), "import", source.name, ", ".join(types))
        with suppress(WrongKey):  # Not every type of object would show it.
            whole = [_import_type(plan, type, n / len(types)) for n, type in enumerate(types)]
            return all(whole)
    return False


def _import_type(plan: Plan, type: str, share_done: float) -> bool:
    count, skipped = 0, []
    try:
        with progress() as show:
            for account in plan.accounts:
                try:
                    for loaded in history.load(plan, type, account):
                        count += loaded
                        show(f"Import {type} objects, {count:,} so far", share_done)
                except Disconnected as error:
                    skipped.append(error)
    except ApiError as error:
        click.echo(f"{type}: stopped after {count:,}. {error}", err=True)
        if isinstance(error, WrongKey):
            raise
        return False
    click.echo(f"{type}: {count:,}")
    for reason in skipped:
        click.echo(f"{type}: {reason}", err=True)
    return not skipped
