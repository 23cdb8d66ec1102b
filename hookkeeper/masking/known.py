"""Masks given values wherever a text quotes them. A name has no form to be found by."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from hookkeeper.masking.forms import MASK

_words = re.compile(r"[a-z0-9]+|[^\x00-\x7f]").findall


class KnownValues:
    """They are filed under their words, so a text costs the same however many there are."""

    def __init__(self) -> None:
        self._by_words: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        """By a first word, how many words the values have that start with it."""

    def add(self, values: Iterable[str]) -> None:
        for value in values:
            # Escaping plain text leaves its words as they are.
            for spelling in (
                (value,) if value.isascii() and value.isprintable() else _escaped(value)
            ):
                if words := tuple(_words(spelling.lower())):
                    self._by_words[words].add(value)
                    self._lengths[words[0]].add(len(words))

    def mask(self, text: str) -> str:
        if not self._by_words:
            return text
        lower = text.lower()
        likely = {value for form in {lower, unquote(lower).lower()} for value in self._likely(form)}
        found = {each for value in likely for each in _spellings(value) if each.lower() in lower}
        if present := "|".join(map(_as_pattern, sorted(found, key=len, reverse=True))):
            return re.sub(rf"(?<![A-Za-z\d])(?:{present})(?![A-Za-z\d])", MASK, text)
        return text

    def _likely(self, text: str) -> Iterator[str]:
        words = tuple(_words(text))
        for start, word in enumerate(words):
            for length in self._lengths.get(word, ()):
                yield from self._by_words.get(words[start : start + length], ())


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
