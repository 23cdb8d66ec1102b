"""Reads values out of API replies."""

from typing import Any

from hookkeeper.providers.paths import ABSENT, dig


def picked(data: Any, /, **paths: str) -> dict[str, Any]:
    """Return the value at each path under its name, leaving out those that are absent."""
    values = {name: dig(data, path, ABSENT) for name, path in paths.items()}
    return {name: value for name, value in values.items() if value is not ABSENT}


def placed(tree: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """Return a copy of the tree that has the value at a dotted path."""
    name, _, rest = path.partition(".")
    return {**tree, name: placed(tree.get(name, {}), rest, value) if rest else value}


def as_text(value: Any) -> str | None:
    return str(value) if type(value) in (str, int) and value != "" else None
