import click

from hookkeeper.cli._shared import config_option, config_path


@click.command("check")
@config_option
def command() -> None:
    """Check the set-up, then rehearse deliveries on a throwaway database. Exit 1 on a failure."""
    from hookkeeper.cli import _checks, _rehearsal
    from hookkeeper.errors import UserError
    from hookkeeper.settings import load

    try:
        settings = load(config_path())
    except UserError as error:
        click.echo(_checks.Finding("FAIL", "configuration", str(error)))
        raise SystemExit(1) from None
    failures = 0
    for findings in (_checks.run(settings), _rehearsal.run(settings)):
        for finding in findings:
            click.echo(finding)
            failures += finding.verdict == "FAIL"
    click.echo(f"Failed checks: {failures}." if failures else "No check failed.")
    raise SystemExit(1 if failures else 0)
