"""Which fields of a payload are personal, going by their names."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

Path = tuple[str, ...]

# Keys are compared in snake case. Everything under a matching key is masked.
_PERSONAL_KEY = re.compile(
    r"""(?:^|_)(?:
        e?_?mails?(?:_?address(?:es)?)? | (?:tele|cell|mobile)?phones?(?:_?numbers?|_no)?
      | mobile(?:_?number|_no)? | msisdn | fax | tel | wa_id | recipient(?:_participant)?_id
      | cashtag
      | (?:first|last|middle|full|given|family|sur|nick|real|display|user|legal|maiden)_?name
      | names? | holder | cardholder | care_of | signer
      | address(?:es)? | (?:address_?|line_?)[123] | street | city | zip(?:_?code)?
      | post(?:al)?_?code | latitude | longitude | ip(?:address)? | forwarded(?:_for)?
      | dob | birth_?(?:day|date) | date_of_birth | ssn | tax_ids? | (?:vat|id|passport)_number
      | last_?(?:4|four)(?:_digits)? | first_?(?:6|six) | bin | iin | pan | cv[cv]2? | fingerprint
      | exp(?:iry|iration)?_(?:month|year) | expiry(?:_date)? | card_summary | iban | bic | swift
      | (?:card|account|routing|bsb|transit|institution)_?(?:number|no)
      | (?:sort|bank|branch)_?code
      | secret | password | passcode | token | (?:api|private|access|secret)_?key | authorization
      | (?:receipt|hosted_invoice|response|order_status|checkout)_url | invoice_pdf
    )(?:_kana|_kanji|_?[1-3])?$""",
    re.VERBOSE,
)
_INSTRUMENT = re.compile(r"(?:^|_)(?:card|bank|bank_account|debit)(?:_|$)")
_INSTRUMENT_DETAILS = frozenset({"number", "account", "masked_number"})
_WHATSAPP_IDS = ("wamid.", "wacid.")
# A name is a person's unless it is known to be a thing's.
_THING = re.compile(
    r"(?:^|_)(?:repo|repositor(?:y|ie)|product|plan|price|coupon|label|workflow|job|run|step|event"
    r"|suite|app|channel|file|tag|branch|ref|package|release|license|item|brand|domain|topic"
    r"|queue|bucket)s?$"
)
_BARE_NAMES = frozenset({"name", "full_name", "display_name", "nickname"})
_ENVELOPE = re.compile(r"^(?:data\.(?:object\.|previous_attributes\.)?|resource\.)")
_ANSWERS = frozenset({"value", "text", "numeric"})
_PARTIES = frozenset({"from", "to"})
_DESCRIBED_INSIDE = _ANSWERS | _PARTIES | {"name", "number"}
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")


class Field(dict[Path | str, "Field"]):
    """A place in a payload, and those below it by key. The items of a list share one."""

    __slots__ = ("_extra", "_path", "is_hidden", "is_name", "key")

    def __init__(self, extra: Path, path: Path = (), *, is_hidden: bool = False) -> None:
        self._extra, self._path, self.is_hidden = extra, path, is_hidden
        self.key = path[-1] if path else ""
        self.is_name = is_hidden and snake_case(self.key).endswith("name")

    def __missing__(self, keys: Path | str) -> "Field":
        path = (*self._path, keys) if isinstance(keys, str) else self._path + keys
        is_hidden = self.is_hidden or is_personal(path, self._extra)
        self[keys] = field = Field(self._extra, path, is_hidden=is_hidden)
        return field

    def inside(self, parent: dict[str, Any]) -> Mapping[Any, "Field"]:
        """Return the field of each key of an object that is here."""
        if _DESCRIBED_INSIDE.isdisjoint(parent):
            return self
        return {key: self._within(parent, key) for key in parent}

    def _within(self, parent: dict[str, Any], key: str) -> "Field":
        """Stripe's objects and a form's fields say what they are inside, not in the key above."""
        if key not in _DESCRIBED_INSIDE:
            return self[key]
        if key in _PARTIES:
            is_number = str(parent.get("id")).startswith(_WHATSAPP_IDS)
            return self[key, "(phone)"] if is_number else self[key]
        if key in _ANSWERS and isinstance(label := parent.get("key") or parent.get("name"), str):
            return self[key, f"({label[-80:]})"]
        if key not in _ANSWERS and isinstance(kind := parent.get("object"), str):
            return self[f"({kind})", key]
        return self[key]


@lru_cache(maxsize=8192)
def is_personal(path: Path, extra: Path) -> bool:
    dotted = ".".join(key for key in path if not key.startswith("(")).casefold()
    if any(_is_named_by(pattern.casefold(), dotted) for pattern in extra):
        return True
    parent, key = (snake_case(part) for part in ("", *path)[-2:])
    if key.endswith("name"):
        owner = parent if key in _BARE_NAMES else key[:-4].rstrip("_")
        if _THING.search(owner):
            return False
    if key in _INSTRUMENT_DETAILS and _INSTRUMENT.search(parent):
        return True
    return _PERSONAL_KEY.search(key) is not None


def _is_named_by(pattern: str, dotted: str) -> bool:
    """A path copied from an event also names that field in the record, which has no envelope."""
    return fnmatchcase(f".{dotted}", f"*.{pattern}") or fnmatchcase(
        _ENVELOPE.sub("", dotted), _ENVELOPE.sub("", pattern)
    )


def snake_case(key: str) -> str:
    return _snake_case(key[-80:])


@lru_cache(maxsize=4096)
def _snake_case(key: str) -> str:
    return _WORD_BREAK.sub("_", key).strip("_").lower()
