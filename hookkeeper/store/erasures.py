"""Recognises an erased person in any text, without keeping who they were."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from hookkeeper import clock
from hookkeeper.store import sql
from hookkeeper.text import short_hash

# An apostrophe or a dot counts inside an address, but not as the quote or full stop around it.
_EMAIL = re.compile(r"\b\w[\w.+'-]{0,63}+@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_ID = re.compile(r"\w+(?:-\w+)*")
_JSON_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_FORM = re.compile(r"[\w.%\[\]-]+=\S*\s*")
"""Only here is a + surely a space. Elsewhere it may be part of someone else's address."""


class _Row(NamedTuple):
    fingerprint: int
    length: int
    at: float


def is_identifier(text: str) -> bool:
    return bool(_EMAIL.fullmatch(text) or _ID.fullmatch(text))


def canonical(identifier: str) -> str:
    """Addresses are the same in any case. Ids that differ in case are different people."""
    return identifier.lower() if "@" in identifier else identifier


def decoded(content: bytes | str) -> str:
    """Undo the escapes of a form, and then those of the URLs and JSON that its fields can hold."""
    text = content if isinstance(content, str) else content.decode(errors="replace")
    text = unquote(unquote_plus(text) if _FORM.fullmatch(text) else unquote(text))
    if "\\" in text:
        text = _JSON_ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)
    return text


def identifiers_in(text: str) -> set[str]:
    """Whole ones only: cus_12 is not in cus_123, nor ann@example.com in joann@example.com."""
    return {*_ID.findall(text), *(_EMAIL.findall(text.lower()) if "@" in text else ())}


@dataclass(frozen=True)
class Erased:
    times: dict[int, float]
    """By fingerprint."""
    lengths: frozenset[int]

    def mentioned_in(self, content: bytes | str | None, dated: float = 0) -> bool:
        """What is `dated` after an erasure is new business with that person, and does not count."""
        if not (self.times and content):
            return False
        words = (word for word in identifiers_in(decoded(content)) if len(word) in self.lengths)
        return any(self.times.get(short_hash(word), -inf) >= dated for word in words)


def load() -> Erased:
    rows = sql.run("SELECT fingerprint, at, length FROM erasures")
    return Erased(dict(row[:2] for row in rows), frozenset(row[2] for row in rows))


def remember(identifiers: Iterable[str]) -> None:
    rows = [_Row(short_hash(word), len(word), clock.now()) for word in identifiers]
    sql.insert("erasures", rows, "ON CONFLICT (fingerprint) DO UPDATE SET at = excluded.at")
