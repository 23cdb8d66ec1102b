"""Payloads in replies: masked unless revealed, with their numbers exactly as they were sent."""

from typing import Any

import msgspec
from pydantic import Field

from hookkeeper.dashboard.access import require
from hookkeeper.dashboard.api.base import Input
from hookkeeper.dashboard.tree import Number
from hookkeeper.dashboard.veil import Veil
from hookkeeper.store.event_lists import EventRow


class Reveal(Input):
    reveal: bool = Field(False, description="Do not mask. Needs an operator, and is audited.")

    def veil(self, row: EventRow | None = None) -> Veil:
        if self.reveal:
            require("operator")
        return Veil.over(row, lifted=self.reveal) if row else Veil(lifted=self.reveal)


def as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return msgspec.Raw(value.text) if isinstance(value, Number) else value
