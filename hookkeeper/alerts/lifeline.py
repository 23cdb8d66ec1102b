"""For when Hookkeeper cannot speak through its database: the heartbeat, and a direct message."""

from dataclasses import dataclass, field

from sqlalchemy.exc import SQLAlchemyError

from hookkeeper import logs
from hookkeeper.alerts import channels, outbox
from hookkeeper.alerts.channels import Message
from hookkeeper.alerts.floor import Floor
from hookkeeper.settings import Settings
from hookkeeper.store import probe, processes
from hookkeeper.store.database import db

_TITLE = "The database is not accepting deliveries"


def beat(settings: Settings, now: float) -> None:
    """Only a scheduler calls this, having just written to the database to take its turn."""
    import httpx

    if not (url := settings.alerts.heartbeat_url):
        return
    if any(process.role == "worker" for process in processes.alive(now)):
        try:
            httpx.get(url, timeout=10, follow_redirects=True).raise_for_status()
        except httpx.HTTPError as error:
            logs.log.warning("heartbeat was not sent", error=type(error).__name__)


@dataclass
class DatabaseWatch:
    """Every running command watches. The one that gets the floor tells, and keeps it to the end."""

    down_since: float | None = None
    told: set[str] = field(default_factory=set)
    floor: Floor = field(default_factory=Floor)

    def check(self, settings: Settings, now: float) -> None:
        if not settings.alerts.notify:
            return
        try:
            probe.write_and_undo()
        except (SQLAlchemyError, OSError) as error:
            db.session.remove()
            self.down_since = self.down_since or now
            lasting = now - self.down_since >= settings.alerts.steady_seconds
            if lasting and self.floor.hold(settings):
                detail = f"Senders are answered 503, and will retry ({type(error).__name__})."
                untold = set(settings.alerts.notify) - self.told
                self.told |= _tell(settings, untold, _TITLE, detail, "failure")
        else:
            title, detail = f"Cleared: {_TITLE}", "Deliveries are stored again."
            self.told -= _tell(settings, self.told, title, detail, "success")
            self.down_since = None
            self.floor.leave()


def _tell(settings: Settings, urls: set[str], title: str, detail: str, tone: str) -> set[str]:
    """Return the URLs that took it."""
    body = outbox.body_of(settings, detail, settings.alerts.owner, "/readyz")
    return {url for url in urls if channels.send(url, Message(title, body, tone, "database-down"))}


watch_database = DatabaseWatch().check
