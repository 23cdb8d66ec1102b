"""Shares one process's time fairly between the inbox and the handlers."""

import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import takewhile

from hookkeeper import clock
from hookkeeper.processing import rescuer
from hookkeeper.processing.context import Workplace
from hookkeeper.processing.event import Event
from hookkeeper.processing.intake import Intake
from hookkeeper.processing.outcomes import Outcome
from hookkeeper.processing.registry import Handler
from hookkeeper.processing.runner import BATCH_SECONDS, Batch
from hookkeeper.processing.settling import settle
from hookkeeper.store import doorbell, lanes, steps
from hookkeeper.store.database import persist, transaction
from hookkeeper.store.events import Changing
from hookkeeper.store.states import FETCH_PREFIX
from hookkeeper.store.steps import Claim, NewStep

LARGEST_BATCH = 256
SLOW_SECONDS = 1
_LONGEST_BACKOFF = 0.03


def worker_id() -> str:
    """Workers of one supervisor share the part before the slash."""
    return f"{socket.gethostname()}:{os.getppid()}/{os.getpid()}"


class Worker:
    def __init__(
        self,
        place: Workplace,
        stopping: threading.Event,
        guard: Callable[[Batch], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._place, self._stopping, self._guard = place, stopping, guard
        self._settings = settings = place.registry.settings
        self._id = worker_id()
        self._intake = Intake(place.registry, place.fetcher)
        self._handlers = place.registry.handlers | {
            name: Handler(name, lambda _event, ctx: ctx.record)
            for source in settings.sources.values()
            if source.api_key and (name := FETCH_PREFIX + source.name)
        }
        self.step_names = [*self._handlers, *(d.step for d in settings.destinations.values())]
        self._step_seconds: dict[str, float] = {}
        self._spent: dict[str, float] = {}
        self._floor = self._backoff = self._claimed_at = 0.0
        self._due: set[str] = set()
        self._was_woken = False

    def wait(self, seconds: float) -> bool:
        self._was_woken = doorbell.wait(seconds)
        return self._was_woken

    def work(self) -> bool:
        """Do one batch in the lane that has had the least time. Return False if there was none."""
        was_woken, self._was_woken = self._was_woken, False
        if was_woken and not self._due and self._take_up():  # Most likely that is why it rang.
            return True
        self._due = due = lanes.due(clock.now()) & {lanes.INBOX, *self._handlers}
        # The floor stops a lane from saving up time while it is idle.
        for spent, lane in sorted((max(self._spent.get(n, 0), self._floor), n) for n in due):
            started = time.monotonic()
            if self._take_up() if lane == lanes.INBOX else self._take_turn(lane):
                self._floor, self._spent[lane] = spent, spent + time.monotonic() - started
                return True
        # What is due is with other workers. Looking again at once would only slow them.
        self._backoff = min(2 * self._backoff or 0.001, _LONGEST_BACKOFF) if due else 0
        if self._backoff > 0.002:
            self._stopping.wait(self._backoff)
        return False

    def tidy(self) -> None:
        rescuer.rescue(self._settings, clock.now())
        rescuer.close_orphans(self.step_names, self._settings, clock.now())

    def _take_up(self) -> bool:
        taken = self._intake.take_up(self._start)
        if taken:
            self._run(taken.claims, taken.events)
        return taken is not None

    def _start(self, new_steps: Sequence[NewStep]) -> list[Claim]:
        """A quick handler with no backlog gets the new events at once, saving a commit."""
        names = {step.name for step in new_steps} - self._due
        name = min((n for n in names if not self._is_slow(n, BATCH_SECONDS)), default=None)
        if name is None or not lanes.is_clear(name, clock.now()):
            return []
        chosen = [step for step in new_steps if step.name == name][: self._fitting(name)]
        return steps.create_claimed(chosen, self._id, self._begin_lease())

    def _take_turn(self, name: str) -> bool:
        # The first look takes no lock, so that a lane that has to wait disturbs nobody.
        if not (self._may_run(name) and steps.due(name, clock.now(), 1)):
            return False
        with transaction(pipelined=True), Changing() as changing:
            lanes.take_turn()
            if claims := self._claim(name, changing):
                doorbell.ring_after_commit()  # More may be due.
        self._run(claims, {})
        return bool(claims)

    def _claim(self, name: str, changing: Changing) -> list[Claim]:
        if lanes.states()[name].paused or not self._may_run(name):
            return []
        due = steps.due(name, clock.now(), self._fitting(name))
        # A step that was in a crash runs alone, to show whether it was the cause.
        chosen = [s.event_pk for s in list(takewhile(lambda s: not s.crashes, due)) or due[:1]]
        return steps.claim(changing, name, chosen, self._id, self._begin_lease())

    def _fitting(self, name: str) -> int:
        fitting = int(BATCH_SECONDS / max(self._step_seconds.get(name, BATCH_SECONDS), 1e-6))
        return min(max(1, fitting), LARGEST_BATCH)

    def _begin_lease(self) -> float:
        """Return when it ends."""
        self._claimed_at = time.monotonic()
        return clock.now() + self._settings.lease_seconds

    def _run(self, claims: list[Claim], parsed: dict[int, Event]) -> None:
        if not claims:
            return
        handler = self._handlers[claims[0].name]
        timeout = handler.timeout or self._settings.handler_timeout_seconds
        batch = Batch(handler, self._claimed_at, timeout, list(map(Outcome, claims)), parsed)
        with self._guard(batch):
            self._step_seconds[batch.handler.name] = batch.run(self._place, self._stopping.is_set)
        persist(lambda: settle(batch.outcomes, self._settings, batch.postings))

    def _may_run(self, name: str) -> bool:
        """Slow handlers leave one of a supervisor's workers free, and share the others."""
        if not self._is_slow(name):
            return True
        team = self._id.rpartition("/")[0] + "/"
        running = {(lane, worker) for lane, worker in steps.running() if worker.startswith(team)}
        busy = [lane for lane, _ in running if lane in self._handlers and self._is_slow(lane)]
        free = max(1, self._settings.workers - 1) - len(busy)
        if name not in busy:
            return free > 0 or name not in self._step_seconds
        # Time spent is forgotten when a handler's time limit ends the process, but this is not.
        others_wait = any(self._is_slow(lane) for lane in self._due - {lanes.INBOX, *busy})
        return free > others_wait

    def _is_slow(self, name: str, seconds: float = SLOW_SECONDS) -> bool:
        """A handler counts as slow until this worker has seen otherwise."""
        return self._step_seconds.get(name, seconds) >= seconds
