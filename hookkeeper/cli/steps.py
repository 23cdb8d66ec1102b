import click

from hookkeeper.cli._shared import actor, config_option, opened_app


@click.group("steps")
@config_option
def command() -> None:
    """List, pause and resume handlers and destinations."""


@command.command("list")
@config_option
def list_steps() -> None:
    """Show each handler and destination, and what holds it back."""
    from hookkeeper.operations import lanes
    from hookkeeper.store.lanes import EVERY, states

    with opened_app() as app:
        if states()[EVERY].paused:
            click.echo(f"{EVERY}\tpaused")
        known = lanes.overview(app.config["SETTINGS"])
        for lane in known:
            state = "paused" if lane.paused else "circuit open" if lane.circuit_open_until else "on"
            click.echo(f"{lane.name}\t{state}")
    if not known:
        click.echo("Handlers are listed only while a worker is running.", err=True)


@command.command()
@config_option
@click.argument("name")
def pause(name: str) -> None:
    """Hold the steps of a handler, a destination or, with '*', all. They lose no retries."""
    click.echo(f"Paused {_set_paused(name, True)}.")


@command.command()
@config_option
@click.argument("name")
def resume(name: str) -> None:
    """Let a handler, a destination or, with '*', all run again."""
    click.echo(f"Resumed {_set_paused(name, False)}.")


def _set_paused(name: str, paused: bool) -> str:
    from hookkeeper.jobs.preflight import load_here
    from hookkeeper.operations import lanes

    with opened_app() as app:
        known = {lane.name for lane in lanes.overview(app.config["SETTINGS"])}
        if name not in {*known, "*", *app.config["SETTINGS"].destinations}:
            known |= load_here(app.config["SETTINGS"]).handlers.keys()
        return lanes.set_paused(name, paused, actor(), known)
