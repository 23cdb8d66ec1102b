"""What the commands have in common."""

import getpass
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
    return click.get_current_context().meta.get("config") or os.environ.get("HOOKKEEPER_CONFIG")


def loaded_settings() -> "Settings":
    from hookkeeper import settings

    return settings.load(config_path())


@contextmanager
def opened_app(create: "Callable[[Settings], Flask] | None" = None) -> Iterator["Flask"]:
    """Enter an app, with its database migrated. Unless `create` makes it, it has no pages."""
    from hookkeeper import logs
    from hookkeeper.settings.secrets import secrets_of
    from hookkeeper.store.database import db
    from hookkeeper.store.opening import bare_app, bring_up_to_date

    logs.configure()
    settings = loaded_settings()
    logs.configure(settings.log_level, settings.log_format, secrets_of(settings))
    app = (create or bare_app)(settings)
    with app.app_context():
        try:
            bring_up_to_date(settings)
            yield app
        finally:
            db.session.remove()
            db.engine.dispose()  # Closing the last connection empties SQLite's WAL.


def serve(*, bind: str | None = None, workers: bool = False, scheduler: bool = False) -> None:
    """Until the supervisor takes the signals over, there is no work to finish, and reloads wait."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))  # An import can swallow an exception.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    from hookkeeper.cli import _serving

    _serving.run(bind, workers, scheduler)


def confirm(question: str, otherwise: str) -> None:
    """End the command unless the answer is yes. No input counts as no."""
    with suppress(click.Abort):
        if click.confirm(question, err=True):
            return
    raise UserError(f"{otherwise} To go on without being asked, add --yes.")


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
