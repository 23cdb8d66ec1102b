"""What each supervised process does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from threading import Event

from flask import Flask
from sqlalchemy.exc import DBAPIError

from hookkeeper import clock
from hookkeeper.jobs import tasks
from hookkeeper.jobs.loop import Loop, every
from hookkeeper.jobs.scheduler import start_lookout, start_scheduler
from hookkeeper.jobs.supervisor import Role
from hookkeeper.jobs.watchdog import Watchdog
from hookkeeper.jobs.worker import Worker, worker_id
from hookkeeper.processing.context import Workplace
from hookkeeper.processing.registry import Registry
from hookkeeper.settings import Settings
from hookkeeper.store import doorbell, processes, stalls, wal
from hookkeeper.store.database import db, on_sqlite, transaction

_DISPATCH_SECONDS = 0.05


def worker_roles(app: Flask) -> list[Role]:
    settings: Settings = app.config["SETTINGS"]
    doorbell.install()
    roles = [Role("worker", partial(_run_steps, app)) for _ in range(settings.workers)]
    roles += [Role(kind, partial(_run_tasks, app, kind)) for kind in tasks.KINDS]
    if settings.destinations:
        roles.append(Role("forwarder", partial(_run_forwarder, app)))
    if settings.redis_url:
        import hookkeeper.jobs.queues  # noqa: F401 - before forking, so that its memory is shared
    return roles


def timers_role(app: Flask, *, scheduler: bool, workers: bool) -> Role:
    """Every command has one. A lookout raises the alerts that a dead scheduler cannot."""
    name = "scheduler" if scheduler else "lookout"
    return Role(name, partial(_run_timers, app, name, workers))


def _run_steps(app: Flask, stopping: Event) -> None:
    settings = app.config["SETTINGS"]
    place = Workplace.open(app, Registry.load(settings))
    watchdog = Watchdog(app, settings)
    worker = Worker(place, stopping, watchdog.guard)
    with announced(app, "worker", worker.step_names, watchdog.undisturbed):
        every(min(1, settings.lease_seconds / 4), app, watchdog.undisturbed()(worker.tidy))
        _serve(settings, "steps", Loop(worker.work, stopping, worker.wait))


def _run_tasks(app: Flask, kind: str, stopping: Event) -> None:
    with app.app_context():
        loop = Loop(partial(tasks.run_next, app, kind, stopping), stopping)
        _serve(app.config["SETTINGS"], kind, loop)


def _serve(settings: Settings, queue: str, loop: Loop) -> None:
    if settings.redis_url:
        from hookkeeper.jobs.queues import serve_queue

        serve_queue(settings, queue, loop)
    else:
        loop.run()


def _run_forwarder(app: Flask, stopping: Event) -> None:
    import uvloop

    from hookkeeper.jobs.forwarder import Forwarder

    place = Workplace.open(app, Registry.load(app.config["SETTINGS"]))
    with announced(app, "forwarder"):
        uvloop.run(Forwarder(place).run(stopping))


def _run_timers(app: Flask, name: str, workers: bool, stopping: Event) -> None:
    settings: Settings = app.config["SETTINGS"]
    with announced(app, name):
        if on_sqlite():
            every(wal.CHECK_SECONDS, app, wal.write_back_if_due)
        else:
            every(stalls.CHECK_SECONDS, app, stalls.end_stalled)
        if workers and settings.redis_url:
            from hookkeeper.jobs.queues import Dispatcher

            every(_DISPATCH_SECONDS, app, Dispatcher(settings, list(tasks.KINDS)).dispatch)
        scheduler = start_scheduler(app) if name == "scheduler" else start_lookout(app)
        stopping.wait()
        scheduler.shutdown()


@contextmanager
def announced(
    app: Flask,
    role: str,
    steps: Sequence[str] = (),
    writing: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Iterator[None]:
    me, left = worker_id(), Event()

    def beat() -> None:
        with writing(), transaction():
            if not left.is_set():
                processes.beat(me, role, steps, clock.now())

    every(processes.BEAT_SECONDS, app, beat)
    with app.app_context():
        try:
            yield
        finally:
            left.set()
            db.session.remove()
            with suppress(DBAPIError), transaction():
                processes.leave(me, clock.now())
