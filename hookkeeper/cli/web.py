import click

from hookkeeper.cli._shared import bind_option, config_option


@click.command("web")
@config_option
@bind_option
def command(bind: str) -> None:
    """Run only the receiver and the dashboard."""
    from hookkeeper.cli._serving import serve

    serve(bind=bind)
