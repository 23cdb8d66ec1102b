from pathlib import Path

from flask import Flask

from hookkeeper import dashboard, settings
from hookkeeper.receiver import health, views
from hookkeeper.settings import Settings
from hookkeeper.store import connecting


def create_app(config: Settings | str | Path | None = None) -> Flask:
    """Return the app that serves both receiver and dashboard. It opens no connection yet."""
    app = Flask("hookkeeper.dashboard")
    app.config["SETTINGS"] = config if isinstance(config, Settings) else settings.load(config)
    connecting.connect(app, app.config["SETTINGS"].database_url)
    app.register_blueprint(views.blueprint)
    app.register_blueprint(health.blueprint)
    dashboard.install(app)
    return app
