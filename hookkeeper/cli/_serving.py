"""Starts the long-running roles, and builds them anew for a reload."""

import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Event, Thread

import click
from flask import Flask

from hookkeeper import logs
from hookkeeper.app import create_app
from hookkeeper.cli._shared import opened_app
from hookkeeper.errors import UserError
from hookkeeper.jobs import roles
from hookkeeper.jobs.preflight import Checked, check_in_a_child
from hookkeeper.jobs.supervisor import Crew, Role, Supervisor, settle_in
from hookkeeper.operations import links
from hookkeeper.receiver import server
from hookkeeper.receiver.server import Listeners
from hookkeeper.settings import Settings
from hookkeeper.settings.secrets import secrets_of
from hookkeeper.store import renames, users
from hookkeeper.store.database import db

_LEAST_GRACE_SECONDS = 30


def run(bind: str | None, workers: bool, scheduler: bool) -> None:
    with opened_app(create_app) as app:
        settings: Settings = app.config["SETTINGS"]
        _disconnect()
        checked = check_in_a_child(settings, handlers=workers)
        supervisor = Supervisor()
        plan = _Plan(settings, _listen(bind, settings) if bind else None, workers, scheduler)
        crew = plan.crew(app, checked)
    supervisor.run(crew, plan.reload, plan.close)


@dataclass
class _Plan:
    started_with: Settings
    listeners: Listeners | None
    workers: bool
    scheduler: bool

    def crew(self, app: Flask, checked: Checked) -> Crew:
        settings: Settings = app.config["SETTINGS"]
        logs.configure(settings.log_level, settings.log_format, secrets_of(settings))
        chosen = roles.worker_roles(app) if self.workers else []
        chosen.append(roles.timers_role(app, scheduler=self.scheduler, workers=self.workers))
        for role in chosen:
            role.run = partial(self._in_the_background, checked, role.run)
        if self.listeners:
            app.config["LISTENING_URL"] = self.listeners.url
            chosen.insert(0, Role("web", partial(_run_web, app, self.listeners)))
        timeouts = [settings.handler_timeout_seconds, checked.longest_timeout]
        timeouts += [destination.timeout_seconds for destination in settings.destinations.values()]
        return Crew(chosen, max(_LEAST_GRACE_SECONDS, max(timeouts) + 10))

    def reload(self) -> Crew:
        app = create_app(self.started_with.path)
        old, new = _fixed(self.started_with), _fixed(app.config["SETTINGS"])
        if changed := [key for key, value in new.items() if old.get(key) != value]:
            raise UserError(f"{changed[0]}: changing this takes a restart.")
        if not app.config["SETTINGS"].sources:  # As when the file is still being written.
            raise UserError("sources: there is none, so every delivery would be refused.")
        if added := app.config["SETTINGS"].sources.keys() - self.started_with.sources.keys():
            with app.app_context():
                try:
                    renames.refuse_reused(added)
                finally:
                    _disconnect()
        return self.crew(app, check_in_a_child(app.config["SETTINGS"], handlers=self.workers))

    def close(self) -> None:
        if self.listeners:
            self.listeners.close()

    def _in_the_background(
        self, checked: Checked, run: Callable[[Event], None], stopping: Event
    ) -> None:
        self.close()  # A worker that finishes a slow handler must not keep connections waiting.
        checked.code.use()
        run(stopping)


def _disconnect() -> None:
    """No connection may cross a fork."""
    db.session.remove()
    db.engine.dispose()


def _fixed(settings: Settings) -> dict[str, str | None]:
    """Return what old and new processes cannot differ in while both run."""
    before = {f"sources.{n}.renamed_from": s.renamed_from for n, s in settings.sources.items()}
    fixed = {"database_url": settings.database_url, "dashboard_bind": settings.dashboard_bind}
    return fixed | {key: old_name for key, old_name in before.items() if old_name}


def _listen(bind: str, settings: Settings) -> Listeners:
    public, apart = server.listen(bind), settings.dashboard_bind
    listeners = Listeners(public, server.listen(apart, "dashboard_bind") if apart else None)
    url = (settings.public_url or listeners.url).rstrip("/")
    pages = settings.dashboard_base_url or url
    click.echo(f"Dashboard: {pages}/")
    for name in list(settings.sources)[:10]:
        click.echo(f"Endpoint:  {url}/hooks/{name}")
    if not sys.stdout.isatty():  # In a log, the link would make any reader an admin.
        if not users.find():
            click.echo("Create the first admin with `hookkeeper users admin-link`.")
    elif link := links.for_first_admin(pages):
        click.echo(f"Create the first admin with this one-time link: {link}")
    return listeners


def _run_web(app: Flask, listeners: Listeners, stopping: Event) -> None:
    def pass_on_an_early_stop() -> None:
        stopping.wait()  # Only a signal from before gunicorn took the handler over sets it.
        os.kill(os.getpid(), signal.SIGTERM)

    relay = Thread(target=pass_on_an_early_stop, daemon=True)
    server.run(app, listeners, relay.start, settle_in)
