from contextlib import suppress

import click

from hookkeeper.cli._copies import copying, counted
from hookkeeper.cli._shared import actor, config_option, opened_app
from hookkeeper.errors import UserError


@click.command("move-to-postgres")
@config_option
@click.argument("url")
def command(url: str) -> None:
    """Copy a stopped SQLite installation to the empty PostgreSQL database at URL.

    URL may be env:NAME or file:PATH, which keeps its password out of the shell's history.
    """
    from hookkeeper import settings
    from hookkeeper.operations.moving import move_to_postgres

    with opened_app() as app, copying("move") as show:
        path = app.config["SETTINGS"].path
        target = ""
        with suppress(UserError):
            target = settings.parse({"database_url": url}, path).database_url
        if not target.startswith("postgresql"):
            raise UserError(
                "URL must look like postgresql://USER:PASSWORD@HOST/NAME, with %40 for an @ in "
                "the password, or be an env:NAME or file:PATH that holds one."
            )
        counts = move_to_postgres(target, actor(), show)
    click.echo(f"Moved, and compared row by row: {counted(counts)}.")
    click.echo(f"Set database_url in {path} to the new database, then start Hookkeeper.")
