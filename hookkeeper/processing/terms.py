"""What an event can be found by. This runs for every event, and each term costs a row."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from hookkeeper.masking import EMAIL, snake_case
from hookkeeper.processing.event import Event
from hookkeeper.store.terms import REVERSES

MAX_TERMS = 200
"""The payload is read level by level, so the deepest values are those left out."""
MAX_LENGTH = 500

_PLAIN, _PROSE, _REFERENCE, _METADATA = range(4)
_METADATA_KEY = re.compile(
    r"(?:^|_)metadata$|^(?:custom_(?:data|fields|args)|note_attributes|user_variables)$"
)
_REFERENCE_KEY = re.compile(
    r"(?:^|_)(?:ids?|[gu]uid|sid|ref|reference|sku|(?:tracking|order|confirmation)_code)$"
    r"|(?:^|(?:order|invoice|receipt|tracking|reference|confirmation|ticket)_)(?:number|no)$"
    r"|^(?:customer|order|invoice|charge|subscription|payment_intent|passthrough|custom)$"
)
_OBJECT_ID = re.compile(r"[a-z]{1,12}(?:_[a-z]+)?_[a-z]*[A-Z\d][A-Za-z\d]*").fullmatch
_NUMBER_IN_PROSE = re.compile(r"(?<![\w.,-])[A-Za-z_-]{0,12}\d{4}[\w-]*")
is_reversal = re.compile(r"refund|dispute|chargeback|revers", re.IGNORECASE).search
"""Takes an event's type."""
_PAYMENT_KEYS = ("payment_intent", "charge", "invoice", "payment_id", "order_id", "transaction_id")


def terms_of(event: Event) -> set[str]:
    found = {event.event_id}
    if snapshot := event.snapshot:
        found.add(snapshot.id)
        if snapshot.data and is_reversal(event.type):
            payments = (snapshot.data.get(key) for key in _PAYMENT_KEYS)
            found.update(f"{REVERSES}{id}" for id in payments if type(id) in (str, int))
    values = _values_in(event.payload)
    found.update(islice((v for v in values if 0 < len(v) <= MAX_LENGTH), MAX_TERMS))
    return found


def _values_in(payload: Any) -> Iterable[str]:
    found: list[str] = []
    levels: list[tuple[Iterable[tuple[str, Any]], bool]] = [([("", payload)], False)]
    for fields, in_metadata in levels:
        for key, value in fields:
            if not value:
                continue
            kind = type(value)
            if kind is str:
                if "@" in value:
                    found += EMAIL.findall(value[:MAX_LENGTH])
                role = _role_of(key)
                if in_metadata or role >= _REFERENCE or ("_" in value and _OBJECT_ID(value)):
                    found.append(value)
                elif role:
                    found += _NUMBER_IN_PROSE.findall(value[:MAX_LENGTH])
            elif kind is dict:
                levels.append((value.items(), in_metadata or _role_of(key) == _METADATA))
            elif kind is list:
                levels.append(([(key, item) for item in value[:MAX_TERMS]], in_metadata))
            elif kind is int and (in_metadata or _role_of(key) >= _REFERENCE):
                found.append(str(value))
        if len(levels) > 10 * MAX_TERMS:
            del levels[10 * MAX_TERMS :]
    return dict.fromkeys(found)


@lru_cache(maxsize=4096)
def _role_of(key: str) -> int:
    name = snake_case(key)
    if _METADATA_KEY.search(name):
        return _METADATA
    if _REFERENCE_KEY.search(name):
        return _REFERENCE
    return _PROSE if name == "description" else _PLAIN
