"""What the commands have in common."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from hookkeeper.errors import UserError

if TYPE_CHECKING:
    from flask import Flask

    from hookkeeper.settings import Settings, Source


def _remember_config(ctx: click.Context, _option: click.Parameter, path: str | None) -> None:
    if path:
        ctx.meta["config"] = path


config_option = click.option(
    "--config",
    "-c",
    metavar="FILE",
    callback=_remember_config,
    expose_value=False,
    help="The configuration file. Default: $HOOKKEEPER_CONFIG or ./hookkeeper.toml.",
)


bind_option = click.option(
    "--bind",
    default="127.0.0.1:8000",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to listen.",
)


def config_path() -> str | None:
    return click.get_current_context().meta.get("config")


@contextmanager
def opened_app() -> Iterator["Flask"]:
    """Enter the app, with its database migrated."""
    from sqlalchemy.exc import OperationalError

    from hookkeeper import logs
    from hookkeeper.app import create_app
    from hookkeeper.store import renames, schema

    logs.configure()
    app = create_app(config_path())
    with app.app_context():
        try:
            schema.migrate()
            for source in app.config["SETTINGS"].sources.values():
                if source.renamed_from:
                    renames.rename(source.renamed_from, source.name)
        except (OperationalError, OSError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise UserError(f"database_url: cannot use the database: {cause}") from None
        yield app


def actor() -> str:
    """Who the audit log names for a command."""
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user often has no name.
        return "cli"


def source_named(settings: "Settings", name: str) -> "Source":
    if name not in settings.sources:
        choices = ", ".join(settings.sources) or "none"
        raise UserError(f"There is no source named {name}. There are: {choices}.")
    return settings.sources[name]
