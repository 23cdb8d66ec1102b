import click

from hookkeeper.cli._progress import progress
from hookkeeper.cli._shared import actor, config_option, opened_app


@click.command("prune")
@config_option
def command() -> None:
    """Apply the retention now. The scheduler does so every day."""
    from hookkeeper import clock
    from hookkeeper.operations.retention import Pruner
    from hookkeeper.store import audit
    from hookkeeper.store.database import transaction

    with opened_app() as app, progress() as show:
        pruner = Pruner(app.config["SETTINGS"], clock.now())
        for share in pruner.run():
            show("Pruning", share)
        result = f"Payloads erased: {pruner.payloads:,}. Records emptied: {pruner.records:,}."
        with transaction():
            audit.record(actor(), "prune", "database", result)
    click.echo(result)
