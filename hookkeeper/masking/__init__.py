"""Hides personal data and secrets in what is shown, exported or sent as an alert."""

from collections.abc import Iterable, Sequence
from typing import Any

from hookkeeper.masking.fields import Path, is_personal, path_to, snake_case
from hookkeeper.masking.forms import EMAIL, MASK, PROVIDERS_ID, mask_by_form
from hookkeeper.masking.known import KnownValues

__all__ = [
    "EMAIL",
    "LABELS",
    "MASK",
    "PROVIDERS_ID",
    "Masker",
    "mask_field",
    "mask_text",
    "personal_values",
    "snake_case",
]

LABELS = ("id", "object", "type", "status", "currency")
"""These stay readable even where one happens to be someone's name."""


class Masker:
    """Masks one event's data, and the texts that may quote it.

    Each of `extra` is the end of a dotted path, such as `metadata.passport`. Lists are not part
    of a path, and `*` stands for any text.
    """

    def __init__(self, extra: Sequence[str] = ()) -> None:
        self.blind = False
        """Set it if a payload was too large to learn from. Any free text may then hold a name."""
        self._extra, self._known = tuple(extra), KnownValues()

    def learn(self, payload: Any) -> None:
        """From now on, hide its personal values in free text too."""
        self._known.add(personal_values(payload, self._extra))

    def text(self, text: str) -> str:
        if self.blind and text and not PROVIDERS_ID.fullmatch(text):
            return MASK
        return self.label(text)

    def label(self, text: str) -> str:
        """Mask text that is worth showing even when blind, such as an id."""
        return self._known.mask(mask_by_form(text))

    def data(self, value: Any, path: Path = ()) -> Any:
        """Return a masked copy of decoded JSON that was found at a path."""
        self.learn(value)
        hidden = any(is_personal(path[: end + 1], self._extra) for end in range(len(path)))
        return self._masked(value, path, hidden=hidden)

    def _masked(self, value: Any, path: Path, *, hidden: bool) -> Any:
        if isinstance(value, dict):
            copy = {}
            for position, (key, item) in enumerate(value.items()):
                inner = path_to(value, path, key)
                shown = f"{EMAIL.sub(MASK, key)} ({position + 1})" if EMAIL.search(key) else key
                inside = hidden or is_personal(inner, self._extra)
                copy[shown] = self._masked(item, inner, hidden=inside)
            return copy
        if isinstance(value, list):
            return [self._masked(item, path, hidden=hidden) for item in value]
        if value is None or value == "" or isinstance(value, bool):
            return value
        if hidden:
            return f"{value[0]}{MASK}@{MASK}" if EMAIL.fullmatch(str(value)) else MASK
        if not isinstance(value, str):
            return value
        return mask_by_form(value) if path and path[-1] in LABELS else self.text(value)


def mask_field(path: str, value: Any, extra: Sequence[str] = ()) -> Any:
    """Mask one value that was found at a dotted path, as in a diff."""
    return Masker(extra).data(value, tuple(key for key in path.split(".") if not key.isdigit()))


def mask_text(text: str, known: Iterable[str] = ()) -> str:
    """Mask free text. A name has no telltale form, so pass its event's `personal_values`."""
    values = KnownValues()
    values.add(known)
    return values.mask(mask_by_form(text))


def personal_values(payload: Any, extra: Sequence[str] = ()) -> set[str]:
    """Return the texts that masking hides in a payload, and each word of a name.

    Emails are left out, since they are masked by their form.
    """
    found: set[str] = set()
    patterns = tuple(extra)
    queue: list[tuple[Any, Path, bool]] = [(payload, (), False)]
    for value, path, hidden in queue:
        if type(value) is dict:
            for key, item in value.items():
                inner = path_to(value, path, key)
                inside = hidden or is_personal(inner, patterns)
                if item and (inside or type(item) in (dict, list)):
                    queue.append((item, inner, inside))
        elif type(value) is list:
            queue += [
                (item, path, hidden) for item in value if hidden or type(item) in (dict, list)
            ]
        elif hidden and type(value) is str:
            found.add(value.strip())
            if snake_case(path[-1]).endswith("name"):
                found.update(value.split())
        elif hidden and len(str(value)) >= 7:  # A shorter number could be an amount or a year.
            found.add(str(value))
    return {
        text
        for text in found
        if (3 if text.isascii() else 2) <= len(text) <= 200 and not EMAIL.fullmatch(text)
    }
