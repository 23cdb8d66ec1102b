"""Holds a handler still while another thread of its process writes to the database.

The writer needs Python's lock again for every row. Against a busy handler it would keep
SQLite's write lock, and with it the receiver, waiting for seconds.
"""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hookkeeper.store.database import current_transaction, in_transaction

_LONGEST_SECONDS = 2
"""In case the handler was stopped holding something that the writer needs."""


class Parking:
    def __init__(self) -> None:
        """Call from the main thread."""
        self._writing = threading.Lock()
        signal.signal(signal.SIGURG, lambda *_: self._wait())

    @contextmanager
    def main_thread_parked(self) -> Iterator[None]:
        with self._writing:
            _thread.interrupt_main(signal.SIGURG)  # No real signal, so no system call is cut short.
            yield

    def _wait(self) -> None:
        if in_transaction():
            current_transaction().after_commit.append(self._wait)
        elif self._writing.acquire(timeout=_LONGEST_SECONDS):
            self._writing.release()
