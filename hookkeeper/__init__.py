"""What handlers and hosting code import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hookkeeper.app import create_app
    from hookkeeper.errors import PermanentError
    from hookkeeper.processing.context import Context
    from hookkeeper.processing.event import Event, Record
    from hookkeeper.processing.registry import handler, lifecycle

__all__ = ["Context", "Event", "PermanentError", "Record", "create_app", "handler", "lifecycle"]

# Imported on first use, so that `hookkeeper --help` loads neither Flask nor SQLAlchemy.
_HOMES = {
    "Context": "processing.context",
    "Event": "processing.event",
    "PermanentError": "errors",
    "Record": "processing.event",
    "create_app": "app",
    "handler": "processing.registry",
    "lifecycle": "processing.registry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hookkeeper' has no attribute {name!r}")
    return getattr(import_module(f"hookkeeper.{_HOMES[name]}"), name)
