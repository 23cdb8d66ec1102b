import click

from hookkeeper.cli._shared import config_option, serve


@click.command("scheduler")
@config_option
def command() -> None:
    """Run only the scheduler."""
    serve(scheduler=True)
