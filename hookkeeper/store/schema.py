"""Brings a database up to this release's schema."""

import pkgutil
from importlib import import_module

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData

from hookkeeper.errors import UserError
from hookkeeper.store import tables
from hookkeeper.store.database import Base, db, take_turns, transaction


def metadata() -> MetaData:
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    return Base.metadata


def alembic_config() -> Config:
    config = Config(attributes={"connection": db.session.connection(), "metadata": metadata()})
    config.set_main_option("script_location", "hookkeeper.store:migrations")
    return config


def migrate() -> None:
    """Safe to run from several machines at once."""
    with transaction():
        take_turns("migrate")
        if not is_current():
            command.upgrade(alembic_config(), "head")


def is_current() -> bool:
    scripts = ScriptDirectory.from_config(alembic_config())
    stored = MigrationContext.configure(db.session.connection()).get_current_revision()
    if stored and stored not in {script.revision for script in scripts.walk_revisions()}:
        raise UserError("This database was written by a newer Hookkeeper. Upgrade to open it.")
    return stored == scripts.get_current_head()
