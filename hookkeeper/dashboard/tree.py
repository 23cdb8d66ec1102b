"""Prepares JSON to be shown as a tree, with its numbers exactly as they were sent."""

import codecs
import json
from itertools import islice
from typing import Any

import msgspec
from pydantic_core import from_json

from hookkeeper.providers.decoding import without_lone_surrogates
from hookkeeper.text import clean

MAX_VALUES = 1500
MAX_DEPTH = 24
MAX_TEXT = 5000
MAX_TOTAL_TEXT = 200_000
_SHORT_TEXT = 100
_MORE = "…"


class Number:
    """One with a fraction or an exponent, which a float would change.

    As a dataclass, msgspec would write it as an object.
    """

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Number) and self.text == other.text

    def __str__(self) -> str:
        return self.text


def exact(body: bytes) -> Any:
    """Raise ValueError if it is not JSON."""
    decode = msgspec.json.Decoder(float_hook=Number).decode
    try:
        return decode(body)
    except msgspec.DecodeError:
        return decode(_repaired(body))


def start_of(first_bytes: bytes) -> Any:
    """Read JSON that was cut off. Raise ValueError if it is something else."""
    text = _repaired(first_bytes).decode(errors="ignore")
    # A number at the end may have lost digits.
    return from_json(text.rstrip("0123456789.-+eE"), allow_partial="trailing-strings")


def _repaired(body: bytes) -> bytes:
    return without_lone_surrogates(body.removeprefix(codecs.BOM_UTF8))


def shortened(value: Any) -> tuple[Any, bool]:
    """Return a copy that is small enough for a page, and whether anything was left out.

    It is filled level by level, so that one long list cannot crowd out the fields after it.
    """
    top: dict[Any, Any] = {0: value}
    queue: list[tuple[Any, Any, int]] = [(top, 0, 0)]
    cut, text = False, 0
    for parent, key, depth in queue:
        item = parent[key]
        if isinstance(item, str):
            room = MAX_TEXT if text < MAX_TOTAL_TEXT else _SHORT_TEXT
            cut, text = cut or len(item) > room, text + min(len(item), room)
            parent[key] = clean(item, room) + _MORE * (len(item) > room)
        elif isinstance(item, dict | list) and item:
            room = 0 if depth >= MAX_DEPTH else max(0, MAX_VALUES - len(queue)) // 2
            cut |= len(item) > room
            if isinstance(item, dict):
                copy: Any = {clean(name, 500): v for name, v in islice(item.items(), room)}
            else:
                copy = item[:room]
            parent[key] = copy if room else _MORE
            queue += [(copy, inner, depth + 1) for inner, _ in children(copy)]
    return top[0], cut


def children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def leaves(value: Any, path: str = "") -> list[tuple[str, Any]]:
    found = []
    for key, item in children(value):
        place = f"{path}.{key}" if path else str(key)
        found += leaves(item, place) if item and type(item) in (dict, list) else [(place, item)]
    return found


def literal(value: Any) -> str:
    return str(value) if isinstance(value, str | Number) else json.dumps(value)
