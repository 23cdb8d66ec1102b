"""Does all the work that is due, in this process. Handlers get no time limit here."""

import asyncio
from threading import Event

from flask import Flask

from hookkeeper.jobs import tasks
from hookkeeper.jobs.worker import Worker
from hookkeeper.processing.context import Workplace
from hookkeeper.processing.registry import Registry


def drain(app: Flask, registry: Registry) -> None:
    place, never = Workplace.open(app, registry), Event()
    worker = Worker(place, never)
    with app.app_context():
        worker.tidy()
        while (
            worker.work()
            or _forward(place, never)
            or any(tasks.run_next(app, kind, never) for kind in tasks.KINDS)
        ):
            pass
        worker.tidy()


def _forward(place: Workplace, never: Event) -> bool:
    if not place.registry.settings.destinations:
        return False
    from hookkeeper.jobs.forwarder import Forwarder

    return asyncio.run(Forwarder(place).run(never, until_idle=True)) > 0
