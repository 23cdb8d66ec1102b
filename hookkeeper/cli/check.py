import click

from hookkeeper.cli._shared import config_option, loaded_settings
from hookkeeper.errors import UserError


@click.command("check")
@config_option
def command() -> None:
    """Check the set-up, then rehearse deliveries on a throwaway database. Exit 1 on a failure."""
    from hookkeeper.checking import configuration, connections, rehearsal
    from hookkeeper.checking.findings import Finding

    try:
        settings = loaded_settings()
    except UserError as error:
        click.echo(Finding("FAIL", "configuration", str(error)))
        raise SystemExit(1) from None
    failures = 0
    for checks in (configuration, connections, rehearsal):
        for finding in checks.run(settings):
            click.echo(finding)
            failures += finding.verdict == "FAIL"
    click.echo(f"Failed checks: {failures}." if failures else "No check failed.")
    raise SystemExit(1 if failures else 0)
