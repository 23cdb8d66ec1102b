"""Searches payloads for a value at a path."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from hookkeeper.masking import LABELS, MASK
from hookkeeper.operations import payloads
from hookkeeper.providers.decoding import decode_as
from hookkeeper.store.events import Stored

WRAPPING = "\"'`<>()[]\u201c\u201d\u2018\u2019 \u00a0"
_JSON_VALUE = rb'\s*:\s*("(?:[^"\\]|\\.)*+"|[^\s,{}[]*)'
"""It takes nothing of a list or an object, so those fail to decode."""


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
        with suppress(ValueError, RecursionError):  # Such a payload is unusable.
            starts = islice(self._starts(_decoded(item)), most)
            return any(self._equals(v) for node in starts for v in values_at(node, self.path))
        return False

    def _follows_its_key(self, body: bytes) -> bool | None:
        """Settle most payloads unparsed. Return None where the bytes alone cannot tell."""
        key = self.path[-1]
        if not _would_show(key, body) or key.isdecimal():
            return None
        ending = b'%s"' % re.escape(key).encode()
        following = re.findall(b'%s(?<=[".]%s)%s' % (ending, ending, _JSON_VALUE), body)
        try:
            return any(map(self._equals, map(msgspec.json.decode, dict.fromkeys(following))))
        except ValueError:  # A list, say.
            return None

    def _most_starts(self, body: bytes) -> int | None:
        """Once the first key has been met this often, the rest of the payload can be left."""
        key = self.path[0]
        pattern = b'"%s[".]' % re.escape(key).encode()
        return len(re.findall(pattern, body)) if _would_show(key, body) else None

    def _equals(self, value: Any) -> bool:
        if type(value) is float and re.fullmatch(r"-?\d+(\.\d+)?", self.value):
            return value == float(self.value)
        return as_typed(value) == self.value

    def _starts(self, payload: Any) -> Iterator[Any]:
        containers: list[Any] = [payload] if isinstance(payload, dict | list) else []
        first, whole = self.path[0], ".".join(self.path)
        for node in containers:
            if type(node) is dict and (first in node or whole in node):
                yield node
            children = node.values() if type(node) is dict else node
            containers += [child for child in children if type(child) in (dict, list)]


def _decoded(item: Stored) -> Any:
    """A JSON object needs neither its source nor the provider's checks, which double the time."""
    if item.body and item.body.startswith(b"{"):
        return decode_as(Any, item.body)
    event = payloads.readable(item)
    return event and event.payload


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
    elif isinstance(value, dict) and (dotted := ".".join(path)) in value:  # As Adyen's keys are.
        yield from values_at(value[dotted], ())


def as_typed(value: Any) -> str:
    """Spell a stored value and a typed one alike."""
    if isinstance(value, dict):
        return ""
    if type(value) is int:
        return str(value)
    text = " ".join((value if isinstance(value, str) else json.dumps(value)).split())
    return text.lstrip(f"{WRAPPING}#").rstrip(f"{WRAPPING}.").casefold().removeprefix("mailto:")
