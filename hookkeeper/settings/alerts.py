"""`[alerts]`"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field, NonNegativeFloat, PositiveInt

from hookkeeper.settings.section import Filled, Seconds, Section, WebUrl

Kind = Literal[
    "backlog",
    "process-down",
    "failure-group",
    "failure-rate",
    "rejections",
    "held",
    "clock-drift",
    "silent-source",
    "circuit-open",
    "reconciliation-open",
    "reconciliation-partial",
    "reconciliation-missed",
    "disk-full",
    "alerts-undelivered",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
Percent = Annotated[float, Field(gt=0, le=100)]


class Alerts(Section):
    notify: list[Filled] = Field(default_factory=list)
    """Apprise URLs that get every alert."""
    owners: dict[str, list[Filled]] = Field(default_factory=dict)
    """Further URLs, for the alerts of one owner."""
    summary_notify: list[Filled] | None = None
    """Where the daily summary goes, if not to `notify`."""
    owner: Filled = "the engineer on call"
    heartbeat_url: WebUrl | None = None
    off: list[Kind] = Field(default_factory=list)

    check_seconds: PositiveInt = 15
    steady_seconds: NonNegativeFloat = 60
    """How long a condition must be gone before it clears, and a passing one last to fire."""
    backlog_seconds: Seconds = 300
    failure_percent: Percent = 25
    rejections: PositiveInt = 20
    drifted: PositiveInt = 3
    silence_seconds: Seconds = 900
    disk_percent: Percent = 90
    disk_path: Path | None = Field(default=None, strict=False)

    def urls(self) -> dict[str, str]:
        """Return every URL, by a name that says where it stands and reveals nothing."""
        lists = {"notify": self.notify, "summary_notify": self.summary_notify or []}
        lists |= {f"owners.{owner}": urls for owner, urls in self.owners.items()}
        return {
            f"alerts.{key}[{position}]": url
            for key, urls in lists.items()
            for position, url in enumerate(urls)
        }

    def channels(self, urls: Iterable[str]) -> dict[str, str]:
        """Return these URLs by name. One that stands in several places has its first name."""
        names = {url: name for name, url in reversed(self.urls().items())}
        return dict(sorted((names[url], url) for url in urls))

    def urls_of(self, owner: str) -> list[str]:
        return [*self.notify, *self.owners.get(owner, ())]
