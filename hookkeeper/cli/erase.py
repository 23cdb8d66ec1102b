import click

from hookkeeper.cli._progress import progress
from hookkeeper.cli._shared import actor, config_option, confirm, opened_app


@click.command("erase")
@config_option
@click.argument("person", nargs=-1, required=True, metavar="EMAIL_OR_CUSTOMER_ID...")
@click.option("--reason", help="For the audit log, such as a ticket's number.")
@click.option("--dry-run", is_flag=True, help="Only show what would be erased.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(person: tuple[str, ...], reason: str | None, dry_run: bool, yes: bool) -> None:
    """Remove one person's data, after a preview. It cannot be undone."""
    from hookkeeper.operations import erase

    with opened_app():
        with progress() as show:
            seen = erase.preview(person, show)
        click.echo(f"Person: {', '.join(sorted(seen.person.identifiers))}")
        for label, count in seen.counts.items():
            click.echo(f"  {label}: {count:,}")
        if not seen.counts:
            click.echo("  Nothing is stored. Erasing still keeps reconciliation from adding any.")
        if seen.unfinished:
            click.echo(
                f"Unfinished events, which would be discarded unhandled: {seen.unfinished:,}"
            )
        if seen.kept_keys:
            click.echo(f"Keys that name them and stay, so that nothing repeats: {seen.kept_keys:,}")
        if dry_run:
            return
        if not yes:
            confirm("Erase this for good?", "Nothing was erased.")
        with progress() as show:
            left = erase.erase(seen, actor(), reason, show)
    if left.running:
        click.echo(f"Not yet erased, as handlers are running them: {left.running:,}.")
    if left.bytes_on_disk:
        click.echo("A long read, such as a backup, keeps the old bytes in the database's files.")
    if any(left):
        click.echo("Run this again once that has ended.")
        click.get_current_context().exit(1)
    click.echo("Erased. Backups taken before now still hold it.")
