"""Cuts one person's items out of a batch that was stored whole, and leaves every other byte.

It follows braces instead of parsing, since broken JSON is one reason for a batch to stay whole.
"""

import re
from collections.abc import Callable, Iterator
from itertools import compress

Mentions = Callable[[bytes], bool]

_BRACE_OR_STRING = re.compile(rb'[{}]|"(?:[^"\\\n]|\\.)*+"?')
_BETWEEN_ITEMS = re.compile(rb"[\s,]*")
_LONG_LIST = 100
"""A list this long is a batch, even inside an item of a shorter one."""
_DEEPEST = 8


def without(body: bytes, mentions: Mentions) -> bytes | None:
    """Return None unless every mention is in an item of a list that has other people's too."""
    for shortest in (_LONG_LIST, 2):
        if not mentions(body := _cut(body, mentions, shortest, _DEEPEST)):
            return body
    return None


def _cut(text: bytes, mentions: Mentions, shortest: int, depth: int) -> bytes:
    pieces, done = [], 0
    for spans in _lists(text):
        items = [text[span] for span in spans]
        others = [not mentions(item) for item in items]
        if all(others):
            continue
        if len(items) >= shortest and any(others):
            items = list(compress(items, others))
        elif depth:
            items = [b"{" + _cut(item[1:], mentions, shortest, depth - 1) for item in items]
        separator = text[spans[0].stop : spans[1].start] if len(spans) > 1 else b""
        pieces += [text[done : spans[0].start], separator.join(items)]
        done = spans[-1].stop
    return b"".join([*pieces, text[done:]])


def _lists(text: bytes) -> list[list[slice]]:
    """Group the objects that follow one another, in an array or a line each."""
    lists: list[list[slice]] = []
    for span in _outermost_objects(text):
        if not (lists and _BETWEEN_ITEMS.fullmatch(text, lists[-1][-1].stop, span.start)):
            lists.append([])
        lists[-1].append(span)
    return lists


def _outermost_objects(text: bytes) -> Iterator[slice]:
    start = depth = 0
    for token in _BRACE_OR_STRING.finditer(text):
        if token[0] == b"{":
            start, depth = start if depth else token.start(), depth + 1
        elif token[0] == b"}" and depth and not (depth := depth - 1):
            yield slice(start, token.end())
    if depth:
        yield slice(start, len(text))
