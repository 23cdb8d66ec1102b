"""The top level of the configuration."""

import re
from contextlib import suppress
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, Self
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

from hookkeeper.settings.alerts import Alerts
from hookkeeper.settings.dashboard import Dashboard
from hookkeeper.settings.destination import Destination
from hookkeeper.settings.receiver import Receiver
from hookkeeper.settings.section import DatabaseUrl, RedisUrl, Seconds, Section, WebUrl, matching
from hookkeeper.settings.source import Source

_Bind = Annotated[str, matching(r":\d{1,5}$", "must look like HOST:PORT")]
_Module = Annotated[
    str,
    matching(
        r"^[\w-]+(\.[\w-]+)*(?<!\.py)\Z",
        'must be the name of a module, such as "shop.hooks" for the file shop/hooks.py',
    ),
]


class Settings(Section):
    path: Path
    """The file that this was read from. Relative paths start from its folder."""

    database_url: DatabaseUrl = Field("sqlite:///hookkeeper.db", validate_default=True)
    redis_url: RedisUrl | None = None
    public_url: WebUrl | None = None
    dashboard_bind: _Bind | None = None
    dashboard_url: WebUrl | None = None
    handlers: list[_Module] = Field(default_factory=list)
    workers: PositiveInt = 3
    retry_delays: list[NonNegativeFloat] = Field(
        default=[10, 60, 300, 1800, 7200, 21600, 54000, 86400, 86400]
    )
    lease_seconds: Seconds = 30
    handler_timeout_seconds: Seconds = 60
    timezone: ZoneInfo = Field(default_factory=tzlocal.get_localzone)
    reconcile_at: time = time(3)
    retention_days: PositiveInt = 90
    keep_records: list[str] = Field(
        default=["account", "customer", "plan", "price", "product", "subscription"]
    )
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    alerts: Alerts = Field(default_factory=Alerts)
    receiver: Receiver = Field(default_factory=Receiver)
    dashboard: Dashboard = Field(default_factory=Dashboard)
    sources: dict[str, Source] = Field(default_factory=dict)
    destinations: dict[str, Destination] = Field(default_factory=dict)

    @property
    def dashboard_base_url(self) -> str | None:
        """Where people open the dashboard, without a final slash, if the configuration says."""
        apart = self.dashboard_bind and local_url(self.dashboard_bind)
        url = self.dashboard_url or apart or self.public_url
        return url and url.rstrip("/")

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
            url = url.set(database=str(info.data["path"].parent / Path(url.database).expanduser()))
        else:
            raise ValueError("must be a SQLite file (sqlite:///FILE) or postgresql://HOST/NAME")
        return url.render_as_string(hide_password=False)

    @field_validator("reconcile_at", mode="before")
    @classmethod
    def _read_time_of_day(cls, value: Any) -> time:
        if isinstance(value, str) and re.fullmatch(r"\d?\d(:\d\d){1,2}", value.strip()):
            with suppress(ValueError):
                return time.fromisoformat(re.sub(r"^(?=\d:)", "0", value.strip()))
        if not isinstance(value, time):
            raise ValueError('must be a time of day such as "03:00". Its zone is `timezone`')
        return value

    @field_validator("sources", "destinations", mode="before")
    @classmethod
    def _name_sections(cls, sections: Any) -> Any:
        if not isinstance(sections, dict):
            return sections
        for name, section in sections.items():
            if isinstance(section, dict) and "name" in section:
                raise ValueError(f"{name}.name: unknown key. The heading gives the name")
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


def local_url(bind: str) -> str:
    host, _, port = bind.strip().rpartition(":")
    host = host.strip("[]")
    host = "127.0.0.1" if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}"


def current_settings() -> Settings:
    settings: Settings = current_app.config["SETTINGS"]
    return settings
