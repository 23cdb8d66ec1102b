import click

from hookkeeper.cli._shared import config_option, opened_app, source_named


@click.command("import")
@click.argument("source_name", metavar="SOURCE")
@click.option("--type", "types", multiple=True, help="Only this type of object. May be repeated.")
@config_option
def command(source_name: str, types: tuple[str, ...]) -> None:
    """Load the account's history into records, with no handlers and no differences."""
    from hookkeeper.cli import _importing

    with opened_app() as app:
        source = source_named(app.config["SETTINGS"], source_name)
        is_whole = _importing.import_history(source, types)
    raise SystemExit(0 if is_whole else 3)
