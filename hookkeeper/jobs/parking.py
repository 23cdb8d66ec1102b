"""Holds a handler still while another thread of its process writes to the database.

The writer needs Python's lock again for every row. Against a busy handler it would keep
SQLite's write lock, and with it the receiver, waiting for seconds.
"""

import _thread
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from hookkeeper.store import database

_LONGEST_SECONDS = 2
"""In case the handler was stopped holding something that the writer needs."""


class Parking:
    def __init__(self) -> None:
        """Call from the main thread."""
        self._writing = threading.RLock()  # A signal can also interrupt `_wait`.
        signal.signal(signal.SIGURG, lambda _number, frame: self._park(frame))

    @contextmanager
    def main_thread_parked(self) -> Iterator[None]:
        with self._writing:
            _thread.interrupt_main(signal.SIGURG)  # No real signal, so no system call is cut short.
            yield

    def _park(self, frame: FrameType | None) -> None:
        """Never with the write lock, which is held a little longer than a transaction lasts."""
        if database.in_transaction():
            database.current_transaction().after_commit.append(self._wait)
        elif all(f.f_globals is not vars(database) for f, _ in traceback.walk_stack(frame)):
            self._wait()

    def _wait(self) -> None:
        if self._writing.acquire(timeout=_LONGEST_SECONDS):
            self._writing.release()
