from typing import TYPE_CHECKING

import click

from hookkeeper.cli._access import print_table, role_option, when
from hookkeeper.cli._shared import actor, config_option, opened_app

if TYPE_CHECKING:
    from hookkeeper.settings.dashboard import Role


@click.group("tokens")
@config_option
def command() -> None:
    """Create, list and revoke API tokens."""


@command.command()
@config_option
@click.argument("name")
@role_option
@click.option("--expires-in-days", type=int, metavar="N", help="By default it never expires.")
def create(name: str, role: "Role", expires_in_days: int | None) -> None:
    """Print a new token. It is shown only this once."""
    from hookkeeper.operations import tokens

    with opened_app():
        _token, secret = tokens.create(name, role, actor(), expires_in_days)
    click.echo(secret)


@command.command("list")
@config_option
def list_() -> None:
    """Show every token, without its secret."""
    from hookkeeper.store import tokens

    with opened_app():
        print_table(
            ("Number", "Name", "Role", "State", "Expires", "Last used"),
            [
                (str(t.id), t.name, t.role, t.state, when(t.expires_at), when(t.used_at))
                for t in tokens.newest_first()
            ],
        )


@command.command()
@config_option
@click.argument("name_or_number")
def revoke(name_or_number: str) -> None:
    """Stop a token from working, at once."""
    from hookkeeper.operations import tokens

    with opened_app():
        token = tokens.named(name_or_number)
        tokens.revoke(token, actor())
        click.echo(f"Revoked {token.name}.")
