from pathlib import Path

import click

from hookkeeper.cli._copies import copying, described
from hookkeeper.cli._shared import actor, config_option, opened_app


@click.command("restore")
@config_option
@click.argument("backup", type=click.Path(path_type=Path))
def command(backup: Path) -> None:
    """Fill an empty database from a backup, with every step paused."""
    from hookkeeper.operations import backups

    with opened_app() as app, copying("restore") as show:
        contents = backups.restore(backup.expanduser(), actor(), show)
    click.echo(f"Restored {backup}.\n{described(contents)}")
    click.echo("\nEvery step is paused: deliveries are stored, but nothing acts on them. Next:")
    click.echo("  hookkeeper serve")
    for name, source in app.config["SETTINGS"].sources.items():
        resend = f"Have {name} resend what it has sent since the backup."
        click.echo(f"  hookkeeper reconcile {name}" if source.api_key else f"  # {resend}")
    click.echo('  hookkeeper steps resume "*"')
    click.echo(
        "What was handled after the backup is then handled again. Ledger posts and once_in do not "
        "repeat;\nonce, forwarding and anything else that a handler does can."
    )
