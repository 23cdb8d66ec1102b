import click

from hookkeeper.cli._shared import config_option


@click.command("scheduler")
@config_option
def command() -> None:
    """Run only the scheduler."""
    from hookkeeper.cli._serving import serve

    serve(scheduler=True)
