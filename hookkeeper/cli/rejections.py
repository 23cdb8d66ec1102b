import click

from hookkeeper.cli._shared import actor, config_option, opened_app, source_named
from hookkeeper.text import printable


@click.group("rejections")
@config_option
def command() -> None:
    """See why requests were refused, and admit those that now pass."""


@command.command("list")
@config_option
@click.argument("source", required=False)
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    metavar="N",
    default=20,
    show_default=True,
    help="How many to show.",
)
def list_(source: str | None, limit: int) -> None:
    """Show the latest, each with its gate and likely cause."""
    from hookkeeper import clock
    from hookkeeper.store import rejections

    with opened_app() as app:
        settings = app.config["SETTINGS"]
        rows = rejections.newest(source and source_named(settings, source).name, None, limit)
        for row in rows:
            at = clock.as_datetime(row.received_at).astimezone(settings.timezone)
            admitted = " (admitted since)" if row.admitted_at else ""
            click.echo(f"{at:%Y-%m-%d %H:%M:%S %Z}  {row.source}  {row.gate}{admitted}")
            for line in filter(None, (row.detail, row.cause)):
                click.echo(f"  {printable(line)}")
    if not rows:
        click.echo("No rejections are kept.")


@command.command()
@config_option
@click.argument("source")
@click.option("--admit", is_flag=True, help="Store those that pass. Their handlers will run.")
def verify(source: str, admit: bool) -> None:
    """Judge a source's kept requests by today's configuration.

    Each is judged as of when it arrived, so it is not stale for having waited.
    """
    from hookkeeper.operations.rejections import verify_again

    with opened_app() as app:
        settings = app.config["SETTINGS"]
        verdicts = verify_again(settings, source_named(settings, source), actor(), admit=admit)
    click.echo(verdicts.summary(admitted=admit))
    if verdicts.passed and not admit:
        click.echo("Add --admit to store them.")
