"""Reads values out of API replies."""

import re
from typing import Any

ABSENT: Any = object()
"""A field that is not there is unknown, which differs from null."""

_STEP = re.compile(r"\[(\w+)=([^\]]*)\]|([^.\[\]]+)")


def dig(value: Any, path: str | None, default: Any = None) -> Any:
    """Follow a path such as `data.0.id` or `links[rel=next].href`. The empty path is the value."""
    if path is None:
        return default
    if isinstance(value, dict) and path in value:
        return value[path]
    for key, wanted, name in _STEP.findall(path):
        if key and isinstance(value, list):
            value = next((item for item in value if dig(item, key) == wanted), ABSENT)
        elif isinstance(value, dict):
            value = value.get(name, ABSENT)
        elif isinstance(value, list) and name.isdecimal() and int(name) < len(value):
            value = value[int(name)]
        else:
            return default
    return default if value is ABSENT else value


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
