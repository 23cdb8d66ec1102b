"""What every request passes on its way to a page or an endpoint."""

from flask import Flask

from hookkeeper.dashboard.access import errors, guard, headers, limits, sessions
from hookkeeper.dashboard.access.roles import actor, can, public, require, requires

__all__ = ["actor", "can", "install", "public", "require", "requires"]


def install(app: Flask) -> None:
    for part in (sessions, guard, limits, headers, errors):
        part.install(app)
    app.jinja_env.globals.update(actor=actor, can=can)
