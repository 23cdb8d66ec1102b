import click

from hookkeeper.cli._shared import config_option, serve


@click.command("worker")
@config_option
def command() -> None:
    """Run only the workers."""
    serve(workers=True)
