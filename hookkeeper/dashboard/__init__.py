"""Pages and the JSON API."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from flask import Blueprint, Flask

from hookkeeper.dashboard import access, templating


def install(app: Flask) -> None:
    """Add the `blueprint` of each module in pages/ and api/, behind the guard."""
    access.install(app)
    templating.install(app)
    for blueprint in _blueprints("pages"):
        app.register_blueprint(blueprint)
    for blueprint in _blueprints("api"):
        app.register_blueprint(blueprint, name=f"api_{blueprint.name}", url_prefix="/api/v1")


def _blueprints(folder: str) -> Iterator[Blueprint]:
    package = import_module(f"{__name__}.{folder}")
    for found in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{found.name}")
        if hasattr(module, "blueprint"):
            yield module.blueprint
