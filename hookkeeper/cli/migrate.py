import click

from hookkeeper.cli._shared import config_option, opened_app


@click.command("migrate")
@config_option
def command() -> None:
    """Create the database, or bring it up to this release."""
    with opened_app():
        click.echo("The database is up to date.")
