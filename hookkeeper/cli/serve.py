import click

from hookkeeper.cli._shared import bind_option, config_option


@click.command("serve")
@config_option
@bind_option
def command(bind: str) -> None:
    """Migrate, then run and supervise web, workers and scheduler."""
    from hookkeeper.cli._serving import serve

    serve(bind=bind, workers=True, scheduler=True)
