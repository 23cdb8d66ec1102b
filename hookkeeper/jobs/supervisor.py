"""Forks a process for each role, starts it again if it dies, and replaces them all on SIGHUP."""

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
from hookkeeper.errors import UserError

_COLLECT_SECONDS = 60
_LONGEST_BACKOFF = 4
_SHORTEST_LIFE = 1
"""Reloads are this far apart, since gunicorn can miss a signal while it boots."""
_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}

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


@dataclass
class Crew:
    """The roles of one configuration."""

    roles: Sequence[Role]
    grace_seconds: float
    """How long they get to finish their work before they are killed."""


class Supervisor:
    """Catches signals from its creation on, so that one sent during start-up is not fatal."""

    def __init__(self) -> None:
        self._stopping = _set_on(signal.SIGTERM, signal.SIGINT)
        self._reloading = _set_on(signal.SIGHUP)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        self._leaving: dict[BaseProcess, float] = {}

    def run(self, crew: Crew, reload: Callable[[], Crew], close: Callable[[], None]) -> None:
        """Return once SIGTERM or SIGINT has come and the roles have finished their work."""
        gc.freeze()  # Otherwise each child's collector writes to, and so copies, the shared pages.
        gc.set_threshold(50_000)  # More than a batch holds, so that none is traversed in vain.
        logs.log.info("started", roles=[role.name for role in crew.roles])
        hired_at = time.monotonic()
        while not self._stopping.is_set():
            if self._reloading.is_set() and time.monotonic() - hired_at > _SHORTEST_LIFE:
                self._reloading.clear()
                crew, hired_at = self._replace(crew, reload), time.monotonic()
            for role in crew.roles:
                _keep_alive(role)
            if self._leaving and not self._see_out():
                logs.log.info("reloaded")
            self._stopping.wait(0.1)
        logs.log.info("stopping", within_seconds=crew.grace_seconds)
        close()
        self._dismiss(crew)
        while self._see_out():
            time.sleep(0.02)

    def _replace(self, old: Crew, reload: Callable[[], Crew]) -> Crew:
        try:
            new = reload()
        except Exception as error:
            why = {"reason": str(error)} if isinstance(error, UserError) else logs.blame(error)
            logs.log.error("reload refused, so the old configuration stays", **why)
            return old
        for role in new.roles:
            _keep_alive(role)
        self._dismiss(old)
        return new

    def _dismiss(self, crew: Crew) -> None:
        for role in crew.roles:
            if role.process:
                role.process.terminate()
                self._leaving[role.process] = time.monotonic() + crew.grace_seconds

    def _see_out(self) -> bool:
        """Return whether any dismissed process is still at work."""
        for process, deadline in list(self._leaving.items()):
            if not process.is_alive():
                del self._leaving[process]
                process.close()
            elif time.monotonic() > deadline:
                logs.log.warning("role did not stop in time and was killed", role=process.name)
                process.kill()
                process.join()
        return bool(self._leaving)


def settle_in(parent: int) -> None:
    """What each forked process does first."""
    stop_with_parent(parent)
    Thread(target=_collect_garbage, daemon=True).start()


def _collect_garbage() -> None:
    """A quiet process takes hours to reach the collector's threshold, and would grow meanwhile."""
    while True:
        time.sleep(_COLLECT_SECONDS)
        gc.collect()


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
        # Until the child has handlers of its own, ours would swallow a signal meant for it.
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            role.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)


def _play(role: Role, parent: int) -> None:
    stopping = _set_on(signal.SIGTERM)
    for number in (signal.SIGINT, signal.SIGHUP):  # These reach us through the supervisor.
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    settle_in(parent)
    try:
        role.run(stopping)
    except Exception as error:
        logs.log.error("role failed", role=role.name, **logs.blame(error))
        sys.exit(1)


def _set_on(*signals: signal.Signals) -> Event:
    received = Event()
    for number in signals:
        # From a thread, since the interrupted code may hold the event's own lock.
        signal.signal(number, lambda *_: Thread(target=received.set).start())
    return received
