"""Times `hookkeeper serve`, with default settings, on traffic that it was not tuned for.

Each case gets new servers, and is then checked: every acknowledged event is stored and finished,
once. Rates count deliveries while the workers run, so a duplicate is one. Figures are the median
of the runs, then their range.
  python -m benchmarks.wide --setup sqlite --case usual 1-MB
"""

import math
import multiprocessing
import random
import resource
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import cycle

from benchmarks import events, load, rig
from benchmarks.contenders import Hookkeeper
from benchmarks.many_sources import SOURCES
from benchmarks.report import spread
from benchmarks.stage import SETUPS, CheckFailed
from benchmarks.trial import Trial

PATH = Hookkeeper.path


@dataclass(frozen=True)
class Case:
    label: str
    template: str = events.FULL
    ceiling: int = Hookkeeper.ceiling
    connections: int = load.CONNECTIONS
    sources: int = 1
    twice: bool = False
    forgeries: bool = False

    def deliveries(self, count: int) -> list[tuple[str, bytes]]:
        """Return each event's suffix with the request that delivers it."""
        suffixes, requests = events.build(PATH, count // (1 + self.twice), self.template)
        paths = cycle(f"/hooks/{name}".encode() for name in SOURCES[: self.sources])
        sent = (request.replace(PATH.encode(), next(paths), 1) for request in requests)
        pairs = list(zip(suffixes, sent, strict=True))
        if not self.twice:
            return pairs
        # Some copies race their originals, and others come once those are finished.
        places = [
            (n + delay * random.random() ** 4, n) for n in range(len(pairs)) for delay in (0, 2000)
        ]
        return [pairs[n] for _, n in sorted(places)]


CASES = {
    "usual": Case("4 kB events, 64 connections"),
    "200-B": Case("200-byte bodies", events.TINY, ceiling=30_000),
    "1-MB": Case("1 MB bodies", events.huge(), ceiling=200),
    "1-connection": Case("One connection", ceiling=4000, connections=1),
    "1000-connections": Case("1,000 connections", connections=1000),
    "duplicates": Case("50% duplicates", twice=True),
    "one-object": Case("All about one object", events.FULL.replace("ch_%(suffix)s", "ch_1")),
    "200-sources": Case("200 sources", sources=len(SOURCES)),
    "forgeries": Case("Beside 64 connections of forgeries", forgeries=True),
}


def run(trial: Trial, case: Case, seconds: float) -> tuple[float, float, float]:
    deliveries, port = case.deliveries(math.ceil(case.ceiling * seconds)), trial.contender.web.port
    requests = [request for _, request in deliveries]
    with forgeries(port) if case.forgeries else nullcontext():
        replies = load.send(port, requests, connections=case.connections, seconds=seconds)
        rig.require_accepted(replies)
        trial.acknowledged += {deliveries[reply.index][0] for reply in replies}
        trial.drain()
        accepted, finished = rig.rates(replies, time.time())
    return accepted, load.percentile([reply.seconds for reply in replies], 99) * 1000, finished


@contextmanager
def forgeries(port: int) -> Iterator[None]:
    """Flood from another process. The check afterwards would find a forgery that was stored."""
    started, stop = multiprocessing.Event(), multiprocessing.Event()
    forger = multiprocessing.Process(target=_forge, args=(port, started, stop))
    forger.start()
    try:
        started.wait(10)
        yield
    finally:
        stop.set()
        forger.join()
    if forger.exitcode:
        raise CheckFailed("The flood of forgeries ended early.")


def _forge(port: int, started, stop) -> None:
    forged = [request.replace(b"4900", b"9900") for request in events.build(PATH, 1000)[1]] * 100
    while not stop.is_set():
        load.send(port, forged, seconds=0.25)
        started.set()


def measure(setup: str, case: Case, options: Namespace) -> list[str]:
    source = {"provider": "stripe", "secrets": [events.SECRET]}
    config = {"handlers": ["benchmarks.many_sources"], "sources": dict.fromkeys(SOURCES, source)}
    with rig.installed(setup, **config if case.sources > 1 else {}) as trial:
        ready = rig.serve(trial)
        trial.warm_up()
        trial.drain()
        runs = [run(trial, case, options.seconds) for _ in range(options.runs)]
        trial.check()
    return [case.label, *map(spread, zip(*runs, strict=True)), f"{ready:.2f}"]


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="of load in each run")
    options = parser.parse_args()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    for setup in options.setup:
        rows = []
        for name in options.case:
            started = time.monotonic()
            rows.append(measure(setup, CASES[name], options))
            print(f"{setup}, {name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
        rig.show([SETUPS[setup], "Accepted/s", "p99 ms", "Finished/s", "To /readyz, s"], rows)
    print("Every acknowledged event was stored and finished, once.")


if __name__ == "__main__":
    main()
