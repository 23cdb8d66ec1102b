"""Calls what handler authors wrote, so that its mistakes neither pass unseen nor spread."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from hookkeeper.errors import PermanentError


def call(function: Callable[..., Any], *arguments: object) -> Any:
    result = function(*arguments)
    if result is not None and (
        inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result)
    ):
        raise PermanentError(
            f"A function returned a {type(result).__name__}, so its work has not run. "
            "Wrap asynchronous code in asyncio.run()."
        )
    return result


def drop_broken_connections() -> None:
    """Django replaces a lost database connection only between requests, and here there are none."""
    if django := sys.modules.get("django.db"):
        for connection in django.connections.all(initialized_only=True):
            if connection.errors_occurred:
                connection.close_if_unusable_or_obsolete()
