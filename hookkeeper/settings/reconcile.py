"""`[sources.NAME.reconcile]`"""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from hookkeeper.providers import apis
from hookkeeper.providers.apis import ApiOptions
from hookkeeper.settings.section import DatabaseUrl, Filled, Moment, Name, Section


class Table(Section):
    """A query on the application's own database, whose rows should match the provider's."""

    object: Filled
    database_url: DatabaseUrl
    query: Filled
    name: Name | None = None
    statuses: list[Filled] | None = None
    """Only the objects in one of these statuses need a row."""

    def needs_row(self, status: str | None) -> bool:
        return self.statuses is None or status in self.statuses

    @property
    def label(self) -> str:
        return self.name or self.object

    @field_validator("database_url")
    @classmethod
    def _is_a_url(cls, value: str) -> str:
        try:
            make_url(value)
        except (ArgumentError, ValueError):
            raise ValueError("must be a SQLAlchemy URL, such as postgresql://HOST/NAME") from None
        return value


class Reconcile(Section):
    events: list[Filled] | None = None
    objects: list[Filled] | None = None
    tables: list[Table] = Field(default_factory=list)
    settle_seconds: NonNegativeFloat = 900
    start_at: Moment | None = None
    """Replaces the source's first delivery as the start of what is compared."""
    lookback_days: Annotated[float, Field(gt=0)] | None = None
    """Leaves out the objects that were neither created nor heard of in this time."""

    def check(self, provider: str, options: ApiOptions, api_base: str | None) -> None:
        tables = [table.object for table in self.tables]
        apis.check_use(provider, options, api_base, self.objects or (), tables)

    @model_validator(mode="after")
    def _tables_can_be_told_apart(self) -> Self:
        if len({table.label for table in self.tables}) < len(self.tables):
            raise ValueError("tables: two tables of one object each need their own `name`")
        return self
