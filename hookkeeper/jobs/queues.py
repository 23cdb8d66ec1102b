"""RQ. A job means "work through what is due", so losing one loses nothing."""

from threading import Thread
from typing import Any

from redis import Redis
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.serializers import JSONSerializer
from rq.worker import WorkerStatus

from hookkeeper import clock
from hookkeeper.jobs.loop import Loop
from hookkeeper.settings import Settings
from hookkeeper.store import lanes, tasks

STEPS = "steps"
LINGER_SECONDS = 2
"""A job waits this long for more work, so that steady traffic does not pay for a job per event."""

_this_worker: list[Loop] = []


def work_through() -> None:
    """The job."""
    _this_worker[0].run(LINGER_SECONDS)


def serve_queue(settings: Settings, name: str, loop: Loop) -> None:
    _this_worker[:] = [loop]
    queue = _queue(settings, name)
    worker = _Worker([queue], connection=queue.connection, serializer=JSONSerializer)
    worker.work(logging_level="WARNING")


class _Worker(SimpleWorker):
    def request_stop(self, signum: Any, frame: Any) -> None:
        """RQ's own writes to Redis here, and any error would surface inside the running handler."""
        self._stop_requested = True
        Thread(target=_this_worker[0].stopping.set).start()
        if self.get_state() != WorkerStatus.BUSY:
            raise StopRequested

    def dequeue_job_and_maintain_ttl(self, *arguments: Any, **options: Any) -> Any:
        if _this_worker[0].stopping.is_set():  # The signal came before RQ was listening for it.
            raise StopRequested
        return super().dequeue_job_and_maintain_ttl(*arguments, **options)

    # RQ's remote commands are not used, and stopping their thread can hang an exit for a minute.
    def subscribe(self) -> None:
        pass

    def unsubscribe(self) -> None:
        pass


class Dispatcher:
    """Keeps jobs queued while work is due. The receiver never talks to Redis."""

    def __init__(self, settings: Settings, kinds: list[str]) -> None:
        self._queues = {name: _queue(settings, name) for name in (STEPS, *kinds)}

    def dispatch(self) -> None:
        now = clock.now()
        due = tasks.due_kinds(now)
        if any(not lane.startswith("destination:") for lane in lanes.due(now)):
            due.add(STEPS)
        for name in due & self._queues.keys():
            if self._queues[name].count == 0:
                options: dict[str, Any] = {"job_timeout": -1, "result_ttl": 0, "failure_ttl": 3600}
                self._queues[name].enqueue(work_through, **options)


def _queue(settings: Settings, name: str) -> Queue:
    assert settings.redis_url
    redis = Redis.from_url(settings.redis_url, socket_connect_timeout=5)
    return Queue(f"hookkeeper-{name}", connection=redis, serializer=JSONSerializer)
