import sys
from typing import TYPE_CHECKING

import click

from hookkeeper.cli._access import print_table, role_option, when
from hookkeeper.cli._shared import actor, config_option, opened_app
from hookkeeper.errors import UserError

if TYPE_CHECKING:
    from hookkeeper.settings.dashboard import Role

stdin_option = click.option(
    "--password-stdin",
    is_flag=True,
    help="Read the password from standard input, instead of printing a link that sets one.",
)
url_option = click.option(
    "--url", metavar="URL", help="Where the dashboard is, if the configuration does not say."
)


@click.group("users")
@config_option
def command() -> None:
    """Manage who may sign in to the dashboard."""


@command.command()
@config_option
@click.argument("email")
@role_option
@stdin_option
@url_option
def add(email: str, role: "Role", password_stdin: bool, url: str | None) -> None:
    """Add a user."""
    from hookkeeper.operations import users

    with opened_app():
        user = users.add(email, role, actor(), _read_password() if password_stdin else None)
        click.echo(f"Added {user.email} as {role}.")
        if not password_stdin:
            _print_password_link(email, url)


@command.command("list")
@config_option
def list_() -> None:
    """Show every user."""
    from hookkeeper.store import users

    with opened_app():
        rows = [(user.email, user.role, when(user.signed_in_at)) for user in users.everyone()]
    print_table(("Email", "Role", "Last sign-in"), rows)


@command.command("set-role")
@config_option
@click.argument("email")
@role_option
def set_role(email: str, role: "Role") -> None:
    """Change a user's role, with effect from their next request."""
    from hookkeeper.operations import users

    with opened_app():
        click.echo(f"{users.set_role(email, role, actor()).email} is now {role}.")


@command.command("set-password")
@config_option
@click.argument("email")
@stdin_option
@url_option
def set_password(email: str, password_stdin: bool, url: str | None) -> None:
    """Change a user's password, which ends their sessions."""
    from hookkeeper.operations import users

    with opened_app():
        if password_stdin:
            user = users.set_password(email, _read_password(), actor())
            click.echo(f"Changed the password of {user.email}.")
        else:
            _print_password_link(email, url)


@command.command()
@config_option
@click.argument("email")
def remove(email: str) -> None:
    """Remove a user and end their sessions."""
    from hookkeeper.operations import users

    with opened_app():
        users.remove(email, actor())
    click.echo(f"Removed {users.as_stored(email)}.")


@command.command("admin-link")
@config_option
@url_option
def admin_link(url: str | None) -> None:
    """Print a one-time link that makes an admin, for a team that is locked out."""
    from hookkeeper.operations import links

    with opened_app():
        link = links.for_admin(_base_url(url), actor())
    click.echo(f"Whoever opens this link within {links.ADMIN_HOURS} h becomes an admin:", err=True)
    click.echo(link)


def _print_password_link(email: str, url: str | None) -> None:
    from hookkeeper.operations import links

    link = links.for_password(_base_url(url), email, actor())
    click.echo(f"This one-time link sets their password within {links.PASSWORD_HOURS} h: {link}")


def _base_url(url: str | None) -> str:
    from hookkeeper.settings import current_settings

    return (url or current_settings().dashboard_base_url or "http://127.0.0.1:8000").rstrip("/")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UserError("The password is not UTF-8 text.") from None
