"""Decides whether two spellings of a value, from an API, a webhook or a database, are one value."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from hookkeeper.providers.times import read_time

_NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?([eE][+-][0-9]{1,3})?")
_FRACTION = re.compile(r"\.|E-")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:")
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def changed(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> list[str]:
    """Return the fields that differ. One that either side lacks is unknown, not different."""
    return [
        name
        for name, value in theirs.items()
        if name in ours and value != ours[name] and not _same(name, value, ours[name])
    ]


def _same(name: str, first: Any, second: Any) -> bool:
    a, b = ("" if value is None else str(value).strip() for value in (first, second))
    if a == b:
        return True
    if isinstance(first, bool) or isinstance(second, bool):
        return _TRUTH.get(a.lower()) == _TRUTH.get(b.lower())
    if _TIME.match(a) or _TIME.match(b):
        at, other = read_time(a), read_time(b)
        return at is not None and other is not None and int(at) == int(other)
    # "10.0" is "10.00" and "0E-8" is "0", but the text "007" is not the text "7".
    are_codes = isinstance(first, str) and isinstance(second, str) and not _FRACTION.search(a + b)
    if _NUMBER.fullmatch(a) and _NUMBER.fullmatch(b) and not are_codes:
        return Decimal(a) == Decimal(b)
    return name.endswith(("currency", "currency_code", "status")) and a.lower() == b.lower()
