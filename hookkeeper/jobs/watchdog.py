"""Renews a batch's leases while it runs, and ends the process rather than let it outlive them.

A handler cannot be interrupted safely, so its time limit is enforced the same way.
"""

import faulthandler
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from flask import Flask

from hookkeeper import clock
from hookkeeper.jobs import parking
from hookkeeper.jobs.loop import every
from hookkeeper.processing.outcomes import Failure, Outcome
from hookkeeper.processing.runner import BATCH_SECONDS, Batch
from hookkeeper.processing.settling import settle
from hookkeeper.settings import Settings
from hookkeeper.store import events, steps
from hookkeeper.store.database import transaction
from hookkeeper.text import clean


class Watchdog:
    def __init__(self, app: Flask, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._parking = parking.Parking()
        self._batch: Batch | None = None
        self._renewed = 0.0
        self._thread = threading.get_ident()
        self._nowhere = os.open(os.devnull, os.O_WRONLY)
        every(min(0.2, settings.lease_seconds / 10), app, self._check)

    @contextmanager
    def guard(self, batch: Batch) -> Iterator[None]:
        with self._lock:
            self._arm(batch.claimed_at)
            self._batch = batch
        try:
            yield
        finally:
            with self._lock:
                self._batch = None
                faulthandler.cancel_dump_traceback_later()

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """For writing from another thread: no handler runs, and no batch starts or ends."""
        with self._lock, ExitStack() as stack:
            if self._batch:
                stack.enter_context(self._batch.postings.lock)
                stack.enter_context(self._parking.main_thread_parked())
            yield

    def _arm(self, renewed: float) -> None:
        """This timer needs no Python lock, so it also ends a handler that is stuck in C."""
        self._renewed = renewed
        left = renewed + self._settings.lease_seconds - time.monotonic()
        faulthandler.dump_traceback_later(max(left, 0.001), file=self._nowhere, exit=True)

    def _check(self) -> None:
        if self._batch is None or time.monotonic() - self._batch.claimed_at < 2 * BATCH_SECONDS:
            return
        with self.undisturbed():
            if (batch := self._batch) is None:
                return
            now, lease = time.monotonic(), self._settings.lease_seconds
            outcome, started = batch.running or (None, now)
            if outcome and now - started > 2 * BATCH_SECONDS:
                self._let_others_go(batch, outcome)
                if now - started > batch.timeout:
                    self._time_out(batch, outcome)
            if now - self._renewed > lease / 3:
                with transaction():
                    held = steps.renew([o.claim for o in batch.outcomes], clock.now() + lease)
                if held == len(batch.outcomes):
                    self._arm(now)

    def _let_others_go(self, batch: Batch, slow: Outcome) -> None:
        """The batch is past its time and will end with this step, so the rest need not wait."""
        if not batch.is_cut_down:
            others = [outcome for outcome in batch.outcomes if outcome is not slow]
            settle(others, self._settings, batch.postings)
            batch.outcomes = [slow]
            with transaction():
                events.lock_up_to_date([slow.claim.event_pk])
            batch.is_cut_down = True

    def _time_out(self, batch: Batch, overdue: Outcome) -> None:
        frames = traceback.extract_stack(sys._current_frames()[self._thread])
        stack = traceback.StackSummary.from_list(
            [f for f in frames if f.filename != parking.__file__]
        )
        failure = Failure(
            "HandlerTimeout",
            f"The handler ran past its time limit of {batch.timeout:g} seconds.",
            clean("".join(stack.format()), 20_000),
            f"{stack[-1].filename}:{stack[-1].lineno}",
        )
        # A copy, in case the handler comes back to life while this commits.
        timed_out = Outcome(overdue.claim, overdue.started_at, batch.timeout, "failed", failure)
        timed_out.crashed, timed_out.effects = True, overdue.effects
        try:
            settle([timed_out], self._settings, batch.postings)
        finally:
            os._exit(1)
