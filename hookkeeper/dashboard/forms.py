"""Reads what the desk's pages send."""

from typing import cast

from flask import abort, request

from hookkeeper.dashboard.access import require
from hookkeeper.dashboard.wording import ACTIONS
from hookkeeper.operations.events import Action
from hookkeeper.text import clean

PAGE_SIZE = 50
SOURCES_IN_FULL = 8
"""More sources than this are listed in a table."""


def whole_number(text: str | None) -> int | None:
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= 18):
        abort(400, "That link is damaged. Go back to the list and try again.")
    return int(text)


def before() -> int | None:
    return whole_number(request.args.get("cursor"))


def filters(*names: str) -> dict[str, str]:
    return {name: clean(request.args.get(name, "").strip()) for name in names}


def permitted_action(name: str) -> tuple[Action, bool]:
    """Return the action and whether it is `again`, or answer 400 or 403."""
    if name not in ACTIONS:
        abort(400, "Choose an action.")
    if name == "release":
        require("admin")
    return cast(Action, name.removesuffix("-again")), name.endswith("-again")
