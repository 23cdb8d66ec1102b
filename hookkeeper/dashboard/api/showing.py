"""Payloads in replies: masked unless revealed, with their numbers exactly as they were sent."""

from typing import Annotated, Any

import msgspec
from pydantic import Field, PlainSerializer

from hookkeeper.dashboard.access import require
from hookkeeper.dashboard.api.base import Input
from hookkeeper.dashboard.tree import Number
from hookkeeper.dashboard.veil import typed
from hookkeeper.masking import mask_text

Typed = Annotated[str, PlainSerializer(lambda text: typed(mask_text(text)), return_type=str)]
"""A person's own words, which viewers do not get."""


class Reveal(Input):
    reveal: bool = Field(False, description="Do not mask. Needs an operator, and is audited.")

    def may_reveal(self) -> bool:
        if self.reveal:
            require("operator")
        return self.reveal


def as_json(value: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value, enc_hook=_as_sent))


def _as_sent(number: Number) -> msgspec.Raw:
    return msgspec.Raw(number.text)
