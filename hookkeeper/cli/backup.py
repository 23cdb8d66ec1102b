import os
from pathlib import Path

import click

from hookkeeper import clock
from hookkeeper.cli._copies import copying, described
from hookkeeper.cli._shared import actor, config_option, loaded_settings
from hookkeeper.errors import UserError


@click.command("backup")
@config_option
@click.argument("place", metavar="[FILE|FOLDER]", default=".")
@click.option("--verify", is_flag=True, help="Restore it into a scratch place and check it.")
def command(place: str, verify: bool) -> None:
    """Take a consistent copy while Hookkeeper runs.

    In a FOLDER, the file is named after the time. With --verify and a FILE that
    exists, that file is checked and no new backup is taken.
    """
    from hookkeeper import logs
    from hookkeeper.operations import backups
    from hookkeeper.store.copying import opened

    logs.configure()
    os.nice(19)  # The receiver comes first.
    file = Path(place).expanduser()
    if file.is_dir() or place.endswith("/"):
        file /= f"hookkeeper-{clock.as_datetime(clock.now()):%Y%m%d-%H%M%S}.backup"
    elif file.exists() and verify:
        click.echo(f"{file} exists, so it is checked and no new backup is taken.")
        return _verify(file)
    if file.exists():
        raise UserError(f"{file} already exists, and a backup is never overwritten.")
    # Not migrated, so that a backup before an upgrade is one of the old release's database.
    with copying("backup") as show, opened(loaded_settings().database_url):
        file.parent.mkdir(parents=True, exist_ok=True)
        backups.back_up(file, actor(), show)
    click.echo(f"Backed up to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    return _verify(file) if verify else None


def _verify(file: Path) -> None:
    from hookkeeper.operations import backups

    with copying("check") as show:
        contents = backups.verify(file, show)
    click.echo(f"Verified: it restores, and is sound.\n{described(contents)}")
