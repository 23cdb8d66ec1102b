import click

from hookkeeper.cli._shared import actor, config_option, opened_app, source_named


@click.command("import")
@click.argument("source_name", metavar="SOURCE")
@click.option("--type", "types", multiple=True, help="Only this type of object. May be repeated.")
@config_option
def command(source_name: str, types: tuple[str, ...]) -> None:
    """Load the account's history into records, with no handlers and no differences."""
    import time

    from hookkeeper.cli._progress import progress
    from hookkeeper.jobs.preflight import load_here
    from hookkeeper.providers.apis import ApiError
    from hookkeeper.reconcile import history
    from hookkeeper.reconcile.task import patience
    from hookkeeper.reconcile.work import api_of
    from hookkeeper.store import audit
    from hookkeeper.store.database import transaction

    with opened_app() as app:
        source = source_named(app.config["SETTINGS"], source_name)
        registry, failed = load_here(app.config["SETTINGS"]), False
        with api_of(source) as api:
            api.client.patience = patience(time.sleep)
            chosen = history.types_to_load(source, api, types)
            with transaction():
                audit.record(actor(), "import", source.name, ", ".join(chosen))
            for number, type in enumerate(chosen):
                count = 0
                try:
                    with progress() as show:
                        for loaded in history.load(source, api, registry, type):
                            count += loaded
                            show(f"Import {type} objects, {count:,} so far", number / len(chosen))
                    click.echo(f"{type}: {count:,}")
                except ApiError as error:
                    click.echo(f"{type}: stopped after {count:,}. {error}", err=True)
                    failed = True
    raise SystemExit(3 if failed else 0)
