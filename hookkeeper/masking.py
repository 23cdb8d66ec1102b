"""Hides personal data and secrets in what is shown, exported or sent as an alert."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "•••"
LABELS = ("id", "object", "type", "status", "currency")
_MOST_PER_WORD = 500
Path = tuple[str, ...]
_Known = Mapping[str, Sequence[str]]
"""Values to hide, each under one of its words."""

# Keys are compared in snake case. Everything under a matching key is masked.
_PERSONAL_KEY = re.compile(
    r"""(?:^|_)(?:
        e?_?mails?(?:_?address(?:es)?)? | (?:tele|cell|mobile)?phones?(?:_?numbers?|_no)?
      | mobile(?:_?number|_no)? | msisdn | fax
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
# A name is a person's unless it is known to be a thing's.
_THING = re.compile(
    r"(?:^|_)(?:repo|repositor(?:y|ie)|product|plan|price|coupon|label|workflow|job|run|step|event"
    r"|suite|app|channel|file|tag|branch|ref|package|release|license|item|brand|domain|topic"
    r"|queue|bucket)s?$"
)
_BARE_NAMES = frozenset({"name", "full_name", "display_name", "nickname"})
_ENVELOPE = re.compile(r"^(?:data\.(?:object\.|previous_attributes\.)?|resource\.)")
_ANSWERS = frozenset({"value", "text", "numeric"})
_WORD = re.compile(r"[a-z0-9]+|[^\x00-\x7f]")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")

EMAIL = re.compile(r"(?<![\w.+%'-])[\w.+%'-]{1,128}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_SECRET_OR_NUMBER = re.compile(
    r"""\b[a-z]{2,8}_\w{1,99}_secret_\w+ | \b(?:[sr]k_(?:live|test)|whsec|gh[pousr])_[\w+/=]+
      | \bxox[a-z]-[\w-]+ | (?<=Bearer\ )[\w.~+/=-]{8,} | (?<=://)[^\s/@:]{0,99}:[^\s/@]{1,199}(?=@)
      | \b[A-Z]{2}\d\d(?:\ ?[A-Z0-9]{4}){3,7}(?:\ ?[A-Z0-9]{1,3})?\b
      | (?<![\w:])\+\d(?:[ ().-]{0,2}\d){7,14}\b | (?<![\w.-])\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b
      | (?<=\[parameters:\ ).+(?=\]) | (?<=Failing\ row\ contains\ ).+""",
    re.VERBOSE,
)
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){11,12}(?![\w-])")
_LABEL = re.compile(
    r"""(?<![\w-])([A-Za-z][\w-]{0,40})(?:\\?["']\s?:\s?|\)?=|:\ (?=\\?["']))(?!=)"""
)
_LABELLED_VALUE = re.compile(
    r"""\\?"[^"\n]*"?|'[^'\n]*'?|\{[^}]*\}?|\[[^\]]*\]?|\([^)\n]*\)?|[^\s,&;)}\]"']+"""
)


def mask_payload(value: Any, extra: Sequence[str] = (), known: Iterable[str] = ()) -> Any:
    """Return a masked copy of decoded JSON.

    Each of `extra` is the end of a dotted path, such as `metadata.passport`. Lists are not part
    of a path, and `*` stands for any text. `known` are more values to hide in free text.
    """
    known = {*known, *personal_values(value, extra)}
    return _masked(value, (), tuple(extra), _searchable(known), hidden=False)


def mask_field(path: str, value: Any, extra: Sequence[str] = ()) -> Any:
    """Mask one value that was found at a dotted path, as in a diff."""
    keys = tuple(key for key in path.split(".") if not key.isdigit())
    hidden = any(_is_personal(keys[: end + 1], tuple(extra)) for end in range(len(keys)))
    return _masked(value, keys, tuple(extra), {}, hidden=hidden)


def mask_text(text: str, known: Iterable[str] = ()) -> str:
    """Mask free text. A name has no telltale form, so pass its event's `personal_values`."""
    return text_masker(known)(text)


def text_masker(known: Iterable[str]) -> Callable[[str], str]:
    """Return `mask_text` for many texts about one event."""
    return partial(_masked_text, known=_searchable(known))


def personal_values(value: Any, extra: Sequence[str] = ()) -> set[str]:
    """Return the texts that masking hides in a payload, and each word of a name."""
    found = set()
    for path, text in _personal_leaves(value, (), tuple(extra), hidden=False):
        found.add(text)
        if snake_case(path[-1]).endswith("name"):
            found.update(text.split())
    return {text for text in found if (3 if text.isascii() else 2) <= len(text) <= 200}


def _personal_leaves(
    value: Any, path: Path, extra: Path, *, hidden: bool
) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if item and (inner := _inner(value, path, key)):
                inside = hidden or _is_personal(inner, extra)
                yield from _personal_leaves(item, inner, extra, hidden=inside)
    elif isinstance(value, list):
        for item in value:
            yield from _personal_leaves(item, path, extra, hidden=hidden)
    elif hidden and isinstance(value, str):
        yield path, value.strip()
    elif hidden and len(str(value)) >= 7:  # A shorter number could as well be an amount or a year.
        yield path, str(value)


def _masked(value: Any, path: Path, extra: Path, known: _Known, *, hidden: bool) -> Any:
    if isinstance(value, dict):
        copy = {}
        for position, (key, item) in enumerate(value.items()):
            inner = _inner(value, path, key)
            shown = f"{EMAIL.sub(MASK, key)} ({position + 1})" if EMAIL.search(key) else key
            inside = hidden or _is_personal(inner, extra)
            copy[shown] = _masked(item, inner, extra, known, hidden=inside)
        return copy
    if isinstance(value, list):
        return [_masked(item, path, extra, known, hidden=hidden) for item in value]
    if value is None or value == "" or isinstance(value, bool):
        return value
    if hidden:
        return f"{value[0]}{MASK}@{MASK}" if EMAIL.fullmatch(str(value)) else MASK
    if not isinstance(value, str):
        return value
    # A status or a type that happens to be someone's name stays readable.
    is_label = bool(path) and path[-1] in LABELS
    return _masked_text(value, {} if is_label else known)


def _inner(parent: dict[str, Any], path: Path, key: str) -> Path:
    """Stripe's objects and a form's fields say what they are inside, not in the key above."""
    if key in _ANSWERS and isinstance(label := parent.get("key") or parent.get("name"), str):
        return (*path, key, f"({label[-80:]})")
    kind = parent.get("object")
    if key in ("name", "number") and isinstance(kind, str):
        return (*path, f"({kind})", key)
    return (*path, key)


@lru_cache(maxsize=8192)
def _is_personal(path: Path, extra: Path) -> bool:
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
    return _WORD_BREAK.sub("_", key[-80:]).strip("_").lower()


def _searchable(known: Iterable[str]) -> _Known:
    """Emails are left out, since they are masked by their form."""
    index: defaultdict[str, list[str]] = defaultdict(list)
    for text in sorted(text for text in known if not EMAIL.fullmatch(text)):
        for spelling in _spellings(text):
            alike = index[max(_WORD.findall(spelling.lower()), key=len, default="")]
            if len(alike) < _MOST_PER_WORD:
                alike.append(spelling)
    return index


def _spellings(text: str) -> set[str]:
    """An error or a reply may quote a value as JSON, as Python's bytes or in a URL."""
    if text.isascii() and text.isalnum():
        return {text}
    raw = text.encode(errors="replace")
    return {text, json.dumps(text)[1:-1], repr(raw)[2:-1], quote(raw), quote_plus(raw)}


def _as_pattern(value: str) -> str:
    """A name can also be a plain word, as in Will or Reading, so a lone word keeps its capital."""
    if value.isalpha():
        return f"{value}|{value.upper()}|{value.capitalize()}"
    return f"(?i:{re.escape(value)})"


def _masked_text(text: str, known: _Known) -> str:
    text = _SECRET_OR_NUMBER.sub(MASK, _masked_labels(text))
    text = EMAIL.sub(_masked_email, text)
    text = _CARD.sub(lambda match: MASK if _passes_luhn(match[0]) else match[0], text)
    lower = text.lower()
    likely = (value for word in set(_WORD.findall(lower)) for value in known.get(word, ()))
    found = sorted((value for value in likely if value.lower() in lower), key=len, reverse=True)
    if present := "|".join(map(_as_pattern, found)):
        text = re.sub(rf"(?<![A-Za-z\d])(?:{present})(?![A-Za-z\d])", MASK, text)
    return text


def _masked_email(match: re.Match[str]) -> str:
    start = len(match[0]) - len(match[0].lstrip("'")) + 1
    return f"{match[0][:start]}{MASK}@{MASK}"


def _masked_labels(text: str) -> str:
    """Mask the value in `"name": "…"` or `token=…`."""
    parts, done = [], 0
    for label in _LABEL.finditer(text):
        if label.start() < done or not _is_personal((label[1],), ()):
            continue
        if value := _LABELLED_VALUE.match(text, label.end()):
            parts += [text[done : label.end()], MASK]
            done = value.end()
    return "".join([*parts, text[done:]])


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0
