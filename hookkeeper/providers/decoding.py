"""Reads JSON as senders really write it."""

import codecs
import re
from typing import Any

import msgspec

_ESCAPE = re.compile(
    rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<lone_surrogate>u[dD][89a-fA-F]\w\w))"
)


def decode_json(body: bytes) -> Any:
    """Raise ValueError with a reason that quotes nothing from the body."""
    try:
        try:
            return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
        except msgspec.DecodeError:
            # Half an emoji is valid JSON, and senders that cut text short do produce it.
            repaired = _ESCAPE.sub(lambda m: rb"\ufffd" if m["lone_surrogate"] else m[0], body)
            return msgspec.json.decode(repaired.removeprefix(codecs.BOM_UTF8))
    except msgspec.DecodeError as error:
        raise ValueError(f"The body is not valid JSON: {error}.") from None
    except UnicodeDecodeError:
        raise ValueError("The body is not valid JSON: it is not UTF-8.") from None
    except RecursionError:
        raise ValueError("The body's JSON is nested too deeply.") from None
