"""Opens the database for code that serves no page, and so need not load the dashboard."""

from flask import Flask
from sqlalchemy.exc import OperationalError

from hookkeeper.errors import UserError, cause_of
from hookkeeper.settings import Settings
from hookkeeper.store import connecting, renames, schema
from hookkeeper.store.database import db, on_sqlite


def bare_app(settings: Settings) -> Flask:
    """Return an app with no routes. It opens no connection yet."""
    app = Flask("hookkeeper")
    app.config["SETTINGS"] = settings
    connecting.connect(app, settings.database_url)
    return app


def bring_up_to_date(settings: Settings) -> None:
    """Migrate, and move the rows of each renamed source."""
    try:
        schema.migrate()
        renames.follow({name: source.renamed_from for name, source in settings.sources.items()})
    except (OperationalError, OSError) as error:
        which = f" {db.engine.url.database}" if on_sqlite() else ""
        message = f"database_url: cannot use the database{which}: {cause_of(error)}"
        raise UserError(message) from None
