"""Forks a process for each role, and starts it again if it dies."""

import gc
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from threading import Event, Thread

from hookkeeper import logs

GRACE_SECONDS = 30
_LONGEST_BACKOFF = 4

# Forked roles share the imported libraries, which is most of their memory.
fork = multiprocessing.get_context("fork")


@dataclass
class Role:
    name: str
    run: Callable[[Event], None]
    """Returns soon after the event is set."""
    process: BaseProcess | None = None
    started_at: float = 0
    backoff: float = 0


def supervise(roles: Sequence[Role]) -> None:
    """Return once SIGTERM or SIGINT has come and the roles have finished their work."""
    stopping = _stop_on(signal.SIGTERM, signal.SIGINT)
    gc.freeze()  # Otherwise each child's collector writes to, and so copies, the shared pages.
    while not stopping.is_set():
        for role in roles:
            _keep_alive(role)
        time.sleep(0.1)
    _stop([role.process for role in roles if role.process])


def stop_with_parent(parent: int) -> None:
    """An orphan would keep the port, or run old code beside the next start."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=watch, daemon=True).start()


def _keep_alive(role: Role) -> None:
    now = time.monotonic()
    if role.process and not role.process.is_alive():
        logs.log.warning("role ended", role=role.name, exit_code=role.process.exitcode)
        role.process.close()
        role.process = None
        lasted = now - role.started_at > 2 * _LONGEST_BACKOFF
        role.backoff = 0 if lasted else min(2 * role.backoff or 0.25, _LONGEST_BACKOFF)
    if role.process is None and now >= role.started_at + role.backoff:
        role.started_at = now
        role.process = fork.Process(target=_play, args=(role, os.getpid()), name=role.name)
        role.process.start()


def _play(role: Role, parent: int) -> None:
    stopping = _stop_on(signal.SIGTERM)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches us through the supervisor.
    stop_with_parent(parent)
    try:
        role.run(stopping)
    except Exception as error:
        logs.log.error("role failed", role=role.name, **logs.blame(error))
        sys.exit(1)


def _stop_on(*signals: signal.Signals) -> Event:
    stopping = Event()
    for number in signals:
        # From a thread, since the interrupted code may hold the event's own lock.
        signal.signal(number, lambda *_: Thread(target=stopping.set).start())
    return stopping


def _stop(processes: list[BaseProcess]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
