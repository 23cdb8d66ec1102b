"""How a request says which events it means."""

from typing import Literal

from pydantic import Field

from hookkeeper.dashboard.api.base import Input
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.settings import current_settings

_TIME = "ISO 8601, a date or an age such as `2h`. Without an offset it is in the configured zone."


class Period(Input):
    since: str | None = Field(None, alias="from", max_length=100, description=_TIME)
    until: str | None = Field(None, alias="to", max_length=100, description=_TIME)


class Selection(Period):
    q: str | None = Field(None, description="Ids, emails or references, or `path:value`.")
    source: str | None = None
    state: str | None = Field(None, description="One, or several with commas.")
    type: str | None = Field(None, description="`*` stands for any text.")
    cause: str | None = Field(None, description="The id of a failure group.")
    by: Literal["receipt", "failure"] = Field("receipt", description="What the period is of.")

    def as_filter(self) -> EventFilter:
        typed = self.model_dump(by_alias=True, include=set(Selection.model_fields))
        return EventFilter.parse(typed, current_settings().timezone)
