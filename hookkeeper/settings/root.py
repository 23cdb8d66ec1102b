"""The top level of the configuration."""

from datetime import time
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

import tzlocal
from flask import current_app
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from hookkeeper.settings.dashboard import Dashboard
from hookkeeper.settings.destination import Destination
from hookkeeper.settings.receiver import Receiver
from hookkeeper.settings.section import Seconds, Section, WebUrl
from hookkeeper.settings.source import Source


class Settings(Section):
    path: Path
    """The file that this was read from. Relative paths start from its folder."""

    database_url: str = Field("sqlite:///hookkeeper.db", validate_default=True)
    redis_url: Annotated[str, Field(pattern=r"^(rediss?|unix)://")] | None = None
    public_url: WebUrl | None = None
    handlers: list[str] = Field(default_factory=list)
    workers: PositiveInt = 3
    retry_delays: list[NonNegativeFloat] = Field(
        default=[10, 60, 300, 1800, 7200, 21600, 54000, 86400, 86400]
    )
    lease_seconds: Seconds = 30
    handler_timeout_seconds: Seconds = 60
    timezone: ZoneInfo = Field(default_factory=tzlocal.get_localzone)
    reconcile_at: time = Field(time(3), strict=False)
    receiver: Receiver = Field(default_factory=Receiver)
    dashboard: Dashboard = Field(default_factory=Dashboard)
    sources: dict[str, Source] = Field(default_factory=dict)
    destinations: dict[str, Destination] = Field(default_factory=dict)

    @field_validator("database_url")
    @classmethod
    def _locate_database(cls, value: str, info: ValidationInfo) -> str:
        try:
            url = make_url(value)
        except (ArgumentError, ValueError):
            raise ValueError("must look like sqlite:///FILE or postgresql://HOST/NAME") from None
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            url = url.set(drivername="postgresql+psycopg")
        elif url.drivername == "sqlite" and url.database and url.database != ":memory:":
            url = url.set(database=str(info.data["path"].parent / url.database))
        else:
            raise ValueError("must be a SQLite file (sqlite:///FILE) or postgresql://HOST/NAME")
        return url.render_as_string(hide_password=False)

    @field_validator("sources", "destinations", mode="before")
    @classmethod
    def _name_sections(cls, sections: Any) -> Any:
        if not isinstance(sections, dict):
            return sections
        return {
            name: section | {"name": name} if isinstance(section, dict) else section
            for name, section in sections.items()
        }

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name, destination in self.destinations.items():
            if unknown := set(destination.sources) - set(self.sources):
                raise ValueError(f"destinations.{name}.sources: no source is named {min(unknown)}")
        for name, source in self.sources.items():
            if source.renamed_from in self.sources:
                raise ValueError(f"sources.{name}.renamed_from: that source still exists")
        return self


def current_settings() -> Settings:
    settings: Settings = current_app.config["SETTINGS"]
    return settings
