"""Which failures belong together."""

import re
from collections.abc import Iterable
from http import HTTPStatus

from hookkeeper.masking import MASK, mask_text
from hookkeeper.store.causes import Cause, has_room_for
from hookkeeper.text import clean, digest

MIXED = "Various other messages."

_STATUS = "|".join(re.escape(status.phrase) for status in HTTPStatus)
_WORD = r"""[^\s'"()\[\]{},;=]"""
_PARTICULAR = re.compile(
    rf"""(?P<kept> (?:HTTP|status|answered)\ [1-5]\d\d\b | \b(?-x:{_STATUS})\b
        | 'NoneType' | (?<!{_WORD})[\w.]{{1,60}}(?:Error|Exception|Violation)\b
        | (?<!\w)'[a-z_.]{{1,40}}' | "[a-z_.]{{1,40}}" )  # The name of a field says what is wrong.
      | (?<!\w)'[^']*'(?!\w) | "[^"]*"
      | (?<!{_WORD}){_WORD}*?(?:[\d@{MASK[0]}]|://|[a-z]_[a-z]*[A-Z]){_WORD}*(?<![.:])
      | (?<!{_WORD})[a-z]{{2,3}}_\w+
      | (?<=[^.]\ )[A-Z][^\W\dA-Z_]+(?:[ -][A-Z][^\W\dA-Z_]+)+""",
    re.VERBOSE,
)
_RUN = re.compile(r"…(?:[ ,]*…)+")


def cause_of(step: str, error_class: str, message: str, personal: Iterable[str] = ()) -> Cause:
    """Call in a transaction. `personal` are the event's own `masking.personal_values`."""
    cause = _cause(step, error_class, shape_of(message, personal))
    return cause if has_room_for(cause) else _cause(step, error_class, MIXED)


def shape_of(message: str, personal: Iterable[str] = ()) -> str:
    """Return the first line, without its ids, numbers and personal data."""
    line = mask_text(message.strip().partition("\n")[0][:500], personal)
    return clean(_RUN.sub("…", _PARTICULAR.sub(lambda found: found["kept"] or "…", line)), 200)


def _cause(step: str, error_class: str, shape: str) -> Cause:
    error_class = clean(error_class)
    return Cause(digest(step, error_class, shape).hex()[:16], step, error_class, shape)
