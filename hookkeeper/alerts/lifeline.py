"""For when Hookkeeper cannot speak through its database: the heartbeat, and a direct message."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from flask import current_app
from sqlalchemy.exc import SQLAlchemyError

from hookkeeper import logs
from hookkeeper.alerts import channels, outbox
from hookkeeper.alerts.channels import Message
from hookkeeper.alerts.floor import Floor
from hookkeeper.settings import Settings
from hookkeeper.store import probe, processes
from hookkeeper.store.database import LOCK_WAIT_SECONDS
from hookkeeper.text import digest

_TITLE = "The database is not accepting deliveries"
_STORED_AGAIN = "Deliveries are stored again."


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
    """The channels that are owed an all-clear."""
    floor: Floor = field(default_factory=Floor)
    prober: ThreadPoolExecutor = field(default_factory=partial(ThreadPoolExecutor, 1))

    def check(self, settings: Settings, now: float) -> None:
        if not (urls := settings.alerts.channels(settings.alerts.urls_of(settings.alerts.owner))):
            return
        try:
            self._probe()
        except (SQLAlchemyError, OSError) as error:
            self.down_since = self.down_since or now
            lasting = now - self.down_since >= settings.alerts.steady_seconds
            if lasting and self.floor.hold(settings):
                self._raise(settings, urls, error)
        else:
            self.down_since = None
            self._clear(settings, urls)
            self.floor.leave()

    def _probe(self) -> None:
        """In another thread, since a write can wait for a lock for ever."""
        context = current_app.app_context()

        def write() -> None:
            with context:
                probe.write_and_undo()

        attempt = self.prober.submit(write)
        try:
            attempt.result(LOCK_WAIT_SECONDS)
        finally:
            attempt.cancel()

    def _raise(self, settings: Settings, urls: dict[str, str], error: Exception) -> None:
        detail = f"Senders are answered 503, and will retry ({type(error).__name__})."
        for channel in urls.keys() - self.told:
            if _tell(settings, urls[channel], _TITLE, detail, "failure"):
                self.told.add(channel)
                with suppress(OSError):
                    _note(settings, channel).touch()

    def _clear(self, settings: Settings, urls: dict[str, str]) -> None:
        for channel, url in urls.items():
            note = _note(settings, channel)
            inherited = os.access(note, os.W_OK) and os.access(note.parent, os.W_OK)
            owed = channel in self.told or (inherited and self.floor.hold(settings))
            if owed and _tell(settings, url, f"Cleared: {_TITLE}", _STORED_AGAIN, "success"):
                self.told.discard(channel)
                with suppress(OSError):
                    note.unlink()


def _note(settings: Settings, channel: str) -> Path:
    """It passes an all-clear that is owed to the next process. Being empty, it fits a full disk.

    The working folder is the one that a service can write to, and that outlasts a restart.
    """
    return Path(f".hookkeeper-outage-{digest(str(settings.path), channel).hex()[:16]}")


def _tell(settings: Settings, url: str, title: str, detail: str, tone: str) -> bool:
    body = outbox.body_of(settings, detail, settings.alerts.owner, "/readyz")
    return channels.send(url, Message(title, body, tone, "database-down"))


watch_database = DatabaseWatch().check
