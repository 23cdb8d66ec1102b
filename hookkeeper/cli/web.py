import click

from hookkeeper.cli._shared import bind_option, config_option, serve


@click.command("web")
@config_option
@bind_option
def command(bind: str) -> None:
    """Run only the receiver and the dashboard."""
    serve(bind=bind)
