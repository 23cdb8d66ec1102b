"""Follows a dotted path into JSON, be it a delivery or an API's reply."""

import re
from functools import lru_cache
from typing import Any

ABSENT: Any = object()
"""A field that is not there is unknown, which differs from null."""

_STEP = re.compile(r"\[(\w+)=([^\]]*)\]|([^.\[\]]+)")


def dig(value: Any, path: str | None, default: Any = None) -> Any:
    """Follow a path such as `data.0.id` or `links[rel=next].href`. The empty path is the value.

    A `*` stands for the first field. A field that is named as the whole path comes first.
    """
    if path is None:
        return default
    if type(value) is dict and path in value:
        return value[path]
    for key, wanted, name in _steps(path):
        if type(value) is dict:
            value = next(iter(value.values()), ABSENT) if name == "*" else value.get(name, ABSENT)
        elif type(value) is not list:
            return default
        elif key:
            value = next((item for item in value if dig(item, key) == wanted), ABSENT)
        else:
            value = value[int(name)] if name.isdecimal() and int(name) < len(value) else ABSENT
    return default if value is ABSENT else value


@lru_cache(maxsize=1024)
def _steps(path: str) -> list[tuple[str, str, str]]:
    return _STEP.findall(path)
