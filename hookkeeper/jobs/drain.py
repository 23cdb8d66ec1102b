"""Does all the work that is due, in this process."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from threading import Event

from flask import Flask

from hookkeeper.jobs import tasks
from hookkeeper.jobs.worker import Worker
from hookkeeper.processing.context import Workplace
from hookkeeper.processing.registry import Registry
from hookkeeper.processing.runner import Batch


def drain(
    app: Flask,
    registry: Registry,
    stopping: Event | None = None,
    guard: Callable[[Batch], AbstractContextManager[object]] = nullcontext,
    task_kinds: Collection[str] = tasks.KINDS,
) -> None:
    """Without a watchdog's guard, handlers get no time limit."""
    place, stopping = Workplace.open(app, registry), stopping or Event()
    worker = Worker(place, stopping, guard)
    with app.app_context():
        worker.tidy()
        while not stopping.is_set() and (
            worker.work()
            or _forward(place, stopping)
            or any(tasks.run_next(app, kind, stopping) for kind in task_kinds)
        ):
            pass
        worker.tidy()


def _forward(place: Workplace, stopping: Event) -> bool:
    if not place.registry.settings.destinations:
        return False
    from hookkeeper.jobs.forwarder import Forwarder

    return asyncio.run(Forwarder(place).run(stopping, until_idle=True)) > 0
