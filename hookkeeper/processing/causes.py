"""Which failures belong together."""

import re

from hookkeeper.store.causes import Cause
from hookkeeper.text import clean, digest

_PARTICULARS = re.compile(r"\S*[\d@]\S*")


def cause_of(step: str, error_class: str, message: str) -> Cause:
    shape = clean(_PARTICULARS.sub("…", message.partition("\n")[0][:500]), 200)
    return Cause(digest(step, error_class, shape).hex()[:16], step, error_class, shape)
