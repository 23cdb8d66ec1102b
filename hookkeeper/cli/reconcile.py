import click

from hookkeeper.cli._shared import config_option, opened_app, source_named


@click.command("reconcile")
@click.argument("source_name", metavar="SOURCE")
@click.option("--from", "start", metavar="TIME", help="Such as 2026-03-02, 2026-03-02 09:00 or 2h.")
@click.option("--to", "end", metavar="TIME", help="Default: now, less settle_seconds.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before backfilling history.")
@config_option
def command(source_name: str, start: str | None, end: str | None, as_json: bool, yes: bool) -> None:
    """Compare with the provider now, and backfill what was missed.

    Exits 0 if nothing is left open, 1 if differences or events are, and 3 if the run is partial
    or failed.
    """
    from hookkeeper.cli import _reconciling, _report
    from hookkeeper.times import describe_range, parse_range

    with opened_app() as app:
        settings = app.config["SETTINGS"]
        source = source_named(settings, source_name)
        since, until = parse_range(start, end, settings.timezone)
        if start or end:
            click.echo(f"Range: {describe_range(since, until, settings.timezone)}", err=True)
        if since is not None and not yes:
            _reconciling.confirm_history(source, since, until)
        report = _reconciling.run_here(app, source, since, until)
        code = _report.present(source, report, as_json)
    raise SystemExit(code)
