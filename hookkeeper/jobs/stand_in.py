"""A worker for a command that finds none running. It ends as soon as no step is due.

It has a process of its own, so that a handler which prints, hangs or crashes costs the command
nothing.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from threading import Event

from hookkeeper import clock, logs
from hookkeeper.errors import UserError
from hookkeeper.jobs.drain import drain
from hookkeeper.jobs.loop import every
from hookkeeper.jobs.preflight import load_here
from hookkeeper.jobs.supervisor import stop_with_parent
from hookkeeper.jobs.watchdog import Watchdog
from hookkeeper.processing import rescuer
from hookkeeper.settings import load
from hookkeeper.settings.secrets import secrets_of
from hookkeeper.store.opening import bare_app

_CANNOT_START = 78


def work_off(config: Path, task_kinds: Collection[str] = ()) -> bool:
    """Return whether it could start. After a handler's crash, calling it again goes on."""
    command = [sys.executable, "-P", "-m", __name__, str(config), *task_kinds]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) as worker:
        return worker.wait() != _CANNOT_START


def _work(config: str, *task_kinds: str) -> None:
    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    stop_with_parent(os.getppid())
    try:
        app = bare_app(settings := load(config))
        logs.configure("warning", settings.log_format, secrets_of(settings))
        registry, watchdog = load_here(settings), Watchdog(app, settings)
    except UserError as error:
        sys.stderr.write(f"{error}\n")
        sys.exit(_CANNOT_START)
    # A task can be waiting for a step that a crash left behind.
    every(1, app, watchdog.undisturbed()(lambda: rescuer.rescue(settings, clock.now())))
    drain(app, registry, stopping, watchdog.guard, task_kinds)


if __name__ == "__main__":
    _work(*sys.argv[1:])
