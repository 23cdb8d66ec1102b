"""Hides personal data and secrets in what is shown, exported or sent as an alert."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from hookkeeper.masking.fields import Field, snake_case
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
_MAY_HOLD_TEXT = (str, dict, list)


class Masker:
    """Masks one event's data, and the texts that may quote it.

    Each of `extra` is the end of a dotted path, such as `metadata.passport`. Lists are not part
    of a path, and `*` stands for any text.
    """

    def __init__(self, extra: Sequence[str] = ()) -> None:
        self.blind = False
        """Set it if a payload was too large to learn from. Any free text may then hold a name."""
        self._extra, self._known, self._root = extra, KnownValues(), Field(tuple(extra))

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

    def data(self, value: Any, path: Sequence[str] = ()) -> Any:
        """Return a masked copy of decoded JSON that was found at a path."""
        self.learn(value)
        return self._masked(value, reduce(Field.__getitem__, path, self._root))

    def _masked(self, value: Any, field: Field) -> Any:
        if isinstance(value, dict):
            copy: dict[str, Any] = {}
            fields = field.inside(value)
            for key, item in value.items():
                inner = fields[key]
                is_email = ("@" in key or "%40" in key) and EMAIL.search(key)
                shown = f"{EMAIL.sub(MASK, key)} ({len(copy) + 1})" if is_email else key
                may_change = inner.is_hidden or isinstance(item, _MAY_HOLD_TEXT)
                copy[shown] = self._masked(item, inner) if may_change else item
            return copy
        if isinstance(value, list):
            return [self._masked(item, field) for item in value]
        if value is None or value == "" or isinstance(value, bool):
            return value
        if field.is_hidden:
            return f"{value[0]}{MASK}@{MASK}" if _is_email(str(value)) else MASK
        if not isinstance(value, str):
            return value
        return mask_by_form(value) if field.key in LABELS else self.text(value)


def mask_field(path: str, value: Any, extra: Sequence[str] = ()) -> Any:
    """Mask one value that was found at a dotted path, as in a diff."""
    return Masker(extra).data(value, [key for key in path.split(".") if not key.isdigit()])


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
    _collect(payload, Field(tuple(extra)), found)
    return {
        text
        for text in found
        if (3 if text.isascii() else 2) <= len(text) <= 200 and not _is_email(text)
    }


def _is_email(text: str) -> bool:
    return ("@" in text or "%40" in text) and EMAIL.fullmatch(text) is not None


def _collect(value: Any, field: Field, found: set[str]) -> None:
    if type(value) is dict:
        fields = field.inside(value)
        for key, item in value.items():
            inner = fields[key]
            if item and (inner.is_hidden or type(item) is dict or type(item) is list):
                _collect(item, inner, found)
    elif type(value) is list:
        for item in value:
            _collect(item, field, found)
    elif field.is_hidden and type(value) is str:
        found.add(value.strip())
        if field.is_name:
            found.update(value.split())
    elif field.is_hidden and len(str(value)) >= 7:  # A shorter number could be an amount or a year.
        found.add(str(value))
