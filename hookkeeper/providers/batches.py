"""Splits a JSON array into its items, each with the bytes that it was sent as."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from hookkeeper.providers.decoding import decode_as, decode_json, without_lone_surrogates

MAX_BATCH = 10_000
TOO_MANY = f"The batch has more than {MAX_BATCH:,} events."

_STARTS_AS_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")


def split_array(body: bytes) -> Sequence[bytes]:
    """A body that cannot be split stays whole, and `parse_item` then says why."""
    mended = without_lone_surrogates(body) if b"\\u" in body else body
    try:
        items = [bytes(item) for item in array_items(mended)]
    except ValueError:
        return (body,)
    if mended != body:
        end = 0
        for index, item in enumerate(items):
            start = mended.index(item, end)
            end = start + len(item)
            items[index] = body[start:end]
    return items or (body,)


def parse_item(body: bytes) -> Any:
    if is_array(body):
        raise ValueError("The event is a list." if array_items(body) else "The batch is empty.")
    return decode_json(body)


def as_batch(body: bytes) -> bytes:
    return body if is_array(body) else b"[" + body + b"]"


def is_array(body: bytes) -> bool:
    return _STARTS_AS_ARRAY.match(body) is not None


def array_items(body: bytes) -> list[msgspec.Raw]:
    if body.count(b",") >= MAX_BATCH and decode_as(_overflow_detector(), body).overflow:
        raise ValueError(TOO_MANY)
    items: list[msgspec.Raw] = decode_as(list[msgspec.Raw], body)
    return items


@cache
def _overflow_detector() -> type[msgspec.Struct]:
    """A fixed row skips the items past its end, where a list would hold millions of them."""
    names = [*(f"item_{number}" for number in range(MAX_BATCH)), "overflow"]
    fields = [(name, msgspec.Raw, msgspec.Raw()) for name in names]
    return msgspec.defstruct("Row", fields, array_like=True)
