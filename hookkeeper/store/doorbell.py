"""Wakes one idle worker as soon as there is work, where one command runs both sides.

It only saves time. Workers also poll, which is how they hear of work from elsewhere.
"""

import multiprocessing
import time
from contextlib import suppress
from multiprocessing.synchronize import Semaphore

from hookkeeper.store.database import current_transaction

_bell: Semaphore | None = None


def install() -> None:
    """Call before forking."""
    global _bell
    with suppress(OSError):  # Some containers have no shared memory to keep it in.
        _bell = _bell or multiprocessing.get_context("fork").BoundedSemaphore(1)
        _bell.acquire(block=False)


def ring_after_commit() -> None:
    current_transaction().after_commit.append(_ring)


def wait(seconds: float) -> bool:
    """Return whether it rang."""
    if _bell:
        return _bell.acquire(timeout=seconds)
    time.sleep(seconds)
    return False


def _ring() -> None:
    if _bell:
        with suppress(ValueError):  # It is ringing already.
            _bell.release()
