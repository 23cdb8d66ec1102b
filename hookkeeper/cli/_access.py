"""What `users` and `tokens` share."""

from collections.abc import Sequence

import click

from hookkeeper import clock

role_option = click.option(
    "--role",
    type=click.Choice(["viewer", "operator", "admin"], case_sensitive=False),
    required=True,
    help="Viewers read, operators act, admins also manage users and tokens.",
)


def when(seconds: float | None) -> str:
    return f"{clock.as_datetime(seconds):%Y-%m-%d %H:%M} UTC" if seconds else "never"


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in (head, *rows):
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
