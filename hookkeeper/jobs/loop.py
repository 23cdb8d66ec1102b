"""Keeps a process working through outages of the database."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event, Thread

from flask import Flask

from hookkeeper import logs
from hookkeeper.store.database import db

_SHORTEST_PAUSE, _LONGEST_PAUSE, _AFTER_FAILURE = 0.002, 0.05, 0.5


def pause_after(idle_seconds: float) -> float:
    """Look often just after work, when more is likely, and less as the quiet goes on."""
    return min(max(idle_seconds / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)


@dataclass
class Loop:
    work: Callable[[], bool]
    """Returns whether there was any."""
    stopping: Event
    wait: Callable[[float], bool | None] = time.sleep
    """Returns True if it was woken for work."""

    def run(self, linger: float = float("inf")) -> None:
        """Work until told to stop, or until there has been nothing to do for `linger` seconds."""
        last_worked, woken = time.monotonic(), False
        must_poll = True  # Frequent looks are needless while the work that comes wakes us.
        while not self.stopping.is_set() and (idle := time.monotonic() - last_worked) < linger:
            try:
                if self.work():
                    last_worked, must_poll = time.monotonic(), not woken
                else:
                    woken = bool(self.wait(pause_after(idle) if must_poll else _LONGEST_PAUSE))
            except Exception as error:
                survive(error)
                self.stopping.wait(_AFTER_FAILURE)


def survive(error: Exception) -> None:
    logs.log.error("work failed and will be tried again", **logs.blame(error))
    db.session.remove()


def every(seconds: float, app: Flask, work: Callable[[], object]) -> None:
    """Call `work` in the background for as long as the process lives."""

    def repeat() -> None:
        while True:
            with app.app_context():
                try:
                    work()
                except Exception as error:
                    survive(error)
                    time.sleep(max(0, _AFTER_FAILURE - seconds))
            time.sleep(seconds)

    Thread(target=repeat, daemon=True).start()
