import click

from hookkeeper.cli._shared import config_option


@click.command("worker")
@config_option
def command() -> None:
    """Run only the workers."""
    from hookkeeper.cli._serving import serve

    serve(workers=True)
