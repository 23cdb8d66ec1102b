"""Starts the long-running roles."""

import socket
import sys
import traceback
from threading import Event

import click
from flask import Flask

from hookkeeper import dashboard
from hookkeeper.cli._shared import opened_app
from hookkeeper.errors import UserError
from hookkeeper.jobs import roles, supervisor
from hookkeeper.jobs.supervisor import Role
from hookkeeper.processing.registry import Registry
from hookkeeper.receiver import server
from hookkeeper.settings import Settings
from hookkeeper.store.database import db


def serve(*, bind: str | None = None, workers: bool = False, scheduler: bool = False) -> None:
    with opened_app() as app:
        chosen = []
        if workers:
            _disconnect()
            _check_handlers(app.config["SETTINGS"])
            chosen += roles.worker_roles(app)
        if scheduler:
            chosen.append(roles.scheduler_role(app))
        if bind:
            chosen.insert(0, _web_role(app, server.listen(bind)))
        _disconnect()
    supervisor.supervise(chosen)


def _disconnect() -> None:
    """No connection may cross a fork."""
    db.session.remove()
    db.engine.dispose()


def _web_role(app: Flask, listener: socket.socket) -> Role:
    settings: Settings = app.config["SETTINGS"]
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    url = (settings.public_url or f"http://{host}:{port}").rstrip("/")
    click.echo(f"Dashboard: {url}/")
    for name in list(settings.sources)[:10]:
        click.echo(f"Endpoint:  {url}/hooks/{name}")
    if link := dashboard.first_admin_link(url):
        click.echo(f"Create the first admin with this one-time link: {link}")

    def run(_stopping: Event) -> None:
        server.run(app, listener, supervisor.stop_with_parent)

    return Role("web", run)


def _check_handlers(settings: Settings) -> None:
    """Import them in a process of their own, so that workers inherit nothing from them."""

    def load() -> None:
        try:
            Registry.load(settings)
        except UserError as error:
            sys.exit(str(error))
        except BaseException as error:
            if isinstance(error, ModuleNotFoundError) and error.name in settings.handlers:
                sys.exit(f"There is no module {error.name} in {settings.path.parent}.")
            sys.exit(traceback.format_exc())

    check = supervisor.fork.Process(target=load)
    check.start()
    check.join()
    if check.exitcode:
        raise UserError("handlers: they could not be loaded.")
