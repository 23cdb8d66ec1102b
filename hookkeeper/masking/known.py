"""Masks given values wherever a text quotes them. A name has no form to be found by."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote

from hookkeeper.masking.forms import MASK

_words = re.compile(r"[a-z0-9]+|[^\x00-\x7f]").findall


class KnownValues:
    """They are filed under their words, so a text costs the same however many there are."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._by_words: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        self._first_words: set[str] = set()
        self._lengths: set[int] = set()

    def add(self, values: Iterable[str]) -> None:
        new = set(values) - self._values
        self._values |= new
        for value in new:
            # Escaping plain text leaves its words as they are.
            for spelling in (
                (value,) if value.isascii() and value.isprintable() else _escaped(value)
            ):
                if words := tuple(_words(spelling.lower())):
                    self._by_words[words].append(value)
                    self._first_words.add(words[0])
                    self._lengths.add(len(words))

    def mask(self, text: str) -> str:
        if not self._values:
            return text
        likely = self._likely(lower := text.lower())
        if "%" in text:
            likely |= self._likely(unquote(lower).lower())
        if not likely:
            return text
        found = {each for value in likely for each in _spellings(value) if each.lower() in lower}
        if not found:
            return text
        present = "|".join(map(_as_pattern, sorted(found, key=len, reverse=True)))
        return re.sub(rf"(?<![A-Za-z\d])(?:{present})(?![A-Za-z\d])", MASK, text)

    def _likely(self, text: str) -> set[str]:
        words = tuple(_words(text))
        if self._first_words.isdisjoint(words):
            return set()
        return {
            value
            for start, word in enumerate(words)
            if word in self._first_words
            for length in self._lengths
            for value in self._by_words.get(words[start : start + length], ())
        }


def _spellings(value: str) -> set[str]:
    """An error or a reply may quote a value as JSON, as Python's bytes or in a URL."""
    raw = value.encode(errors="replace")
    return {*_escaped(value), quote(raw), quote_plus(raw)}


def _escaped(value: str) -> set[str]:
    return {value, json.dumps(value)[1:-1], repr(value.encode(errors="replace"))[2:-1]}


def _as_pattern(value: str) -> str:
    """A name can also be a plain word, as in Will or Reading, so a lone word keeps its capital."""
    if value.isalpha():
        return f"{value}|{value.upper()}|{value.capitalize()}"
    return f"(?i:{re.escape(value)})"
