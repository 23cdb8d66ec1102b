"""Searches payloads for a value at a path."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from hookkeeper.masking import LABELS, MASK
from hookkeeper.operations import payloads
from hookkeeper.store.events import Stored

_JSON_VALUE = rb'\s*:\s*("(?:[^"\\]|\\.)*+"|[^\s,}]+)'


@dataclass(frozen=True)
class FieldSearch:
    """`path:value`. The path may start at any depth. No index serves it."""

    path: list[str]
    value: str

    def masked(self) -> str:
        """A part of a path does not say whether its value is personal."""
        return f"{'.'.join(self.path)}:{self.value if self.path[-1] in LABELS else MASK}"

    def matches(self, item: Stored) -> bool:
        body = item.body or b""
        follows = self._follows_its_key(body)
        if follows is False or (follows and len(self.path) == 1):
            return follows
        if (most := self._most_starts(body)) == 0:
            return False
        event = payloads.readable(item)
        starts = islice(self._starts(event.payload), most) if event else ()
        return any(self._equals(value) for node in starts for value in values_at(node, self.path))

    def _follows_its_key(self, body: bytes) -> bool | None:
        """Settle most payloads unparsed. Return None where the bytes alone cannot tell."""
        key = self.path[-1]
        if not _would_show(key, body) or key.isdecimal():
            return None
        following = re.findall(b'"%s"%s' % (re.escape(key).encode(), _JSON_VALUE), body)
        try:
            return any(map(self._equals, map(msgspec.json.decode, dict.fromkeys(following))))
        except ValueError:  # A list, say.
            return None

    def _most_starts(self, body: bytes) -> int | None:
        """Once the first key has been met this often, the rest of the payload can be left."""
        key = self.path[0]
        return body.count(b'"%s"' % key.encode()) if _would_show(key, body) else None

    def _equals(self, value: Any) -> bool:
        if type(value) is float and re.fullmatch(r"-?\d+(\.\d+)?", self.value):
            return value == float(self.value)
        return as_typed(value) == self.value

    def _starts(self, payload: Any) -> Iterator[Any]:
        containers: list[Any] = [payload] if isinstance(payload, dict | list) else []
        for node in containers:
            if type(node) is dict and self.path[0] in node:
                yield node
            children = node.values() if type(node) is dict else node
            containers += [child for child in children if type(child) in (dict, list)]


def _would_show(key: str, body: bytes) -> bool:
    """Whether the key, if the payload has it, is in its bytes as typed."""
    return body.startswith(b"{") and key.isascii()


def values_at(value: Any, path: Sequence[str]) -> Iterator[Any]:
    """Yield what is at a path. A list is entered by a position or, without one, item by item."""
    if isinstance(value, list):
        if path and path[0].isdecimal() and len(path[0]) < 9:
            value, path = value[int(path[0]) : int(path[0]) + 1], path[1:]
        for item in value:
            yield from values_at(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict) and path[0] in value:
        yield from values_at(value[path[0]], path[1:])


def as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return ""
    if type(value) is int:
        return str(value)
    return " ".join((value if isinstance(value, str) else json.dumps(value)).split()).casefold()
