"""What the stages of one attempt at a run share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import msgspec

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.processing.registry import Registry
from hookkeeper.providers import apis
from hookkeeper.providers.apis.contract import Api
from hookkeeper.reconcile import findings
from hookkeeper.reconcile.fetching import Fetching
from hookkeeper.reconcile.motion import Motion
from hookkeeper.reconcile.scope import Scope
from hookkeeper.reconcile.scratch import Scratch, Sighting
from hookkeeper.settings import Source
from hookkeeper.store import runs
from hookkeeper.store.database import transaction
from hookkeeper.store.diffs import Finding
from hookkeeper.store.runs import NewSlip
from hookkeeper.store.tables.reconciliation import Part
from hookkeeper.store.tasks import RunningTask, TaskStopped

_SEEN = "seen"


class Stage(IntEnum):
    """In the order in which they run. The numbers are stored."""

    EVENTS = 1
    BACKFILL = 2
    OBJECTS = 3
    OLDER = 4
    SWEEP = 5
    REPAIR = 6
    TABLE = 7


@dataclass
class Work:
    run_id: int
    task: RunningTask
    source: Source
    api: Api
    registry: Registry
    scope: Scope
    motion: Motion
    scratch: Scratch
    since: float
    until: float
    """The window of creation times in which an object is expected on both sides."""
    accounts: list[str | None]
    is_routine: bool
    """False if a person chose the range."""
    listed_at: float = field(default_factory=clock.now)
    """When the latest page of objects came, or else when this attempt began."""
    unlisted: dict[str, dict[str | None, int]] = field(default_factory=dict)
    """By type and account, how many records the window's lists left out."""

    def restore(self) -> None:
        for body in runs.slips(self.run_id, _SEEN):
            self.scratch.see(*msgspec.json.decode(body, type=tuple[str, list[Sighting]]))

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Commit a step with its checkpoint, unless the task was cancelled or taken over."""
        with transaction():
            self.task.save({})
            yield

    def finish(self, part: Part, fetching: Fetching) -> None:
        """End a part, and say in the report what the provider would not answer for."""
        fetching.finish()
        with self.saving():
            part.done = True
            for reason, count in fetching.unconfirmed.items():
                note = f"{part.subject} records that were not compared: {count:,}. {reason}"
                runs.add_note(self.run_id, note)

    def saw(self, type: str, sightings: list[Sighting]) -> list[NewSlip]:
        """Return the slip that lets a later attempt know it too."""
        self.scratch.see(type, sightings)
        return [self.slip(_SEEN, (type, sightings))] if sightings else []

    def slip(self, topic: str, content: Any, rank: float = 0) -> NewSlip:
        return NewSlip(self.run_id, topic, rank, msgspec.json.encode(content))

    def report(self, found: list[Finding]) -> None:
        findings.report(self.source.name, self.run_id, found)


def advance(part: Part, cursor: str | None, listed: int) -> None:
    part.cursor, part.done = cursor, cursor is None
    part.listed += listed


def pause(task: RunningTask, seconds: float) -> None:
    """Sleep, but notice a cancellation within a second."""
    end = time.monotonic() + seconds
    while not task.stopping.wait(min(end - time.monotonic(), 1)):
        if time.monotonic() >= end:
            return
        task.save({})
    raise TaskStopped


def api_of(source: Source) -> Api:
    if not source.api_key:
        raise UserError(f"Reconciliation needs an api_key in [sources.{source.name}].")
    try:
        return apis.connect(
            source.provider, source.sender, source.api_key, source.api_base, source.api
        )
    except ValueError as error:
        raise UserError(f"sources.{source.name}: {error}") from None
