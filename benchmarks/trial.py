"""One contender under load, with a log of what it acknowledged to check it against."""

import math
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

from benchmarks import events, load
from benchmarks.contenders import Contender
from benchmarks.stage import CheckFailed, wait_for

WARM_UP_EVENTS, WARM_UP_SECONDS = 2000, 0.5


class Trial:
    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.acknowledged: list[str] = []

    def send(self, count: int, template: str = events.FULL, **options) -> dict[str, load.Reply]:
        """Send up to `count` new events, and return the replies by the events' suffixes."""
        suffixes, requests = events.build(self.contender.path, count, template)
        replies = load.send(self.contender.web.port, requests, **options)
        if refused := Counter(reply.status for reply in replies if reply.status != 200):
            raise CheckFailed(f"Not acknowledged, by status (0 is no reply): {dict(refused)}")
        sent = {suffixes[reply.index]: reply for reply in replies}
        self.acknowledged += sent
        return sent

    def flood(self, seconds: float) -> list[load.Reply]:
        count = math.ceil(self.contender.ceiling * seconds)
        return list(self.send(count, seconds=seconds).values())

    def warm_up(self) -> None:
        """Until every process has had work, its first statements and page faults would count."""
        self.send(WARM_UP_EVENTS, seconds=WARM_UP_SECONDS)

    def drain(self) -> None:
        wait_for(self.contender.count_finished, len(self.acknowledged))

    def check(self) -> None:
        self.drain()
        self._compare("finished", self.contender.finished_ids())
        if self.contender.stage.work:
            self._compare("acted on", self.contender.stage.effects())

    def _compare(self, verb: str, ids: Iterable[str]) -> None:
        expected, found = Counter(self.acknowledged), Counter(map(events.suffix, ids))
        if found != expected:
            raise CheckFailed(
                f"Of {expected.total():,} acknowledged events, {(expected - found).total():,} "
                f"were not {verb}, and {(found - expected).total():,} were {verb} in excess."
            )

    def megabytes(self) -> float:
        """Return the memory of the contender's processes, without its database server or Redis."""
        total = 0
        for process in self.contender.processes():
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.uss)  # macOS reports no PSS.
        return total / 1e6

    @contextmanager
    def watching_memory(self) -> Iterator[list[float]]:
        """Sample twice a second, and once more as the block ends."""
        samples: list[float] = []
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(0.5):
                samples.append(self.megabytes())
            samples.append(self.megabytes())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield samples
        finally:
            stop.set()
            watcher.join()
