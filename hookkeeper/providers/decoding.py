"""Reads JSON and forms as senders really write them."""

import codecs
import re
from typing import Any
from urllib.parse import parse_qsl

import msgspec

MAX_JSON_DEPTH = 128
MAX_FORM_FIELDS = 1000

_HIGH, _LOW = rb"[dD][89abAB][0-9a-fA-F]{2}", rb"[dD][c-fC-F][0-9a-fA-F]{2}"
_LONE_SURROGATE = re.compile(rb"\\u(?:%s(?!\\u%s)|(?<!\\u%s\\u)%s)" % (_HIGH, _LOW, _HIGH, _LOW))
_TOO_DEEP = f"The body's JSON is nested more than {MAX_JSON_DEPTH} levels deep."
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STARTS_AS_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]")


def decode_json(body: bytes) -> Any:
    """Raise ValueError with a reason that quotes nothing from the body."""
    payload = decode_as(Any, body)
    # `replace` looks with memchr, which is many times quicker than `count`.
    openings = len(body) - len(body.replace(b"{", b"").replace(b"[", b""))
    if openings > MAX_JSON_DEPTH and _is_too_deep(body):
        raise ValueError(_TOO_DEEP)
    return payload


def decode_as(shape: Any, body: bytes) -> Any:
    """Decode only what a msgspec type names, which is cheap enough for a body not yet verified."""
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        try:
            return msgspec.json.decode(body, type=shape)
        except msgspec.DecodeError as error:
            if isinstance(error, msgspec.ValidationError) or b"\\u" not in body:
                raise
            return msgspec.json.decode(without_lone_surrogates(body), type=shape)
    except msgspec.DecodeError as error:
        raise ValueError(f"The body is not valid JSON: {error}.") from None
    except UnicodeDecodeError:
        raise ValueError("The body is not valid JSON: it is not UTF-8.") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def without_lone_surrogates(body: bytes) -> bytes:
    """Half an emoji is valid JSON, and senders that cut text short do produce it.

    The length stays the same. Escaped backslashes are hidden meanwhile as NULs, which JSON lacks.
    """
    if b"\0" in body:
        return body
    repaired = _LONE_SURROGATE.sub(rb"\\ufffd", body.replace(b"\\\\", b"\0\0"))
    return repaired.replace(b"\0\0", b"\\\\")


def looks_like_json(body: bytes) -> bool:
    """Content-Type is unsigned and often wrong, so the body decides how it is read."""
    return _STARTS_AS_JSON.match(body) is not None


def form_pairs(body: bytes) -> list[tuple[str, str]]:
    """Return every field in order, with blank and repeated ones."""
    try:
        text = body.decode(errors="replace")
        return parse_qsl(text, keep_blank_values=True, max_num_fields=MAX_FORM_FIELDS)
    except ValueError:
        raise ValueError(f"The form has more than {MAX_FORM_FIELDS} fields.") from None


def decode_form(body: bytes) -> dict[str, Any]:
    """A repeated field becomes a list."""
    fields: dict[str, list[str]] = {}
    for name, value in form_pairs(body):
        fields.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def decode_json_or_payload_field(body: bytes) -> Any:
    """Read JSON that may be wrapped in a form's `payload` field."""
    if body.startswith(b"payload="):
        body = form_pairs(body)[0][1].encode()
    return decode_json(body)


def _is_too_deep(valid_json: bytes) -> bool:
    """Works on the bytes, which is many times faster than walking the decoded value."""
    unescaped = valid_json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_BRACES_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(MAX_JSON_DEPTH):
        brackets = brackets.replace(b"[]", b"")
        if not brackets:
            return False
    return True
