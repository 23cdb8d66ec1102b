import click

from hookkeeper.cli._shared import bind_option, config_option, serve


@click.command("serve")
@config_option
@bind_option
def command(bind: str) -> None:
    """Migrate, then run and supervise web, workers and scheduler."""
    serve(bind=bind, workers=True, scheduler=True)
