"""What is measured, and what each figure has to reach."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks import events, work
from benchmarks.load import Reply, percentile
from benchmarks.stage import wait_for
from benchmarks.trial import Trial

STEADY_RATE = 50
SLOW_REPLY_SECONDS = 0.2
SLOW_CONCURRENCY = 50
BACKLOG_BATCH = 20_000


@dataclass(frozen=True)
class Figure:
    """A bound applies to Hookkeeper's ratio to the best peer, or with no peer to its figure."""

    label: str
    at_least: float | None = None
    at_most: float | None = None
    lower_is_better: bool = False


Results = Iterator[tuple[Figure, float]]


def accept(trial: Trial, options: Namespace) -> Results:
    trial.contender.start_web()
    trial.warm_up()
    replies = trial.flood(options.seconds)
    end = max(reply.answered_at for reply in replies)
    yield Figure("Accepted/s, web alone", at_least=8), _rate(replies, end)
    for rank in (50, 95, 99):
        yield Figure(f"  p{rank} ms", lower_is_better=True), _milliseconds(replies, rank)
    trial.contender.start_workers()


def serve(trial: Trial, options: Namespace) -> Results:
    _start_warm(trial)
    with trial.watching_memory() as megabytes:
        replies = trial.flood(options.seconds)
        trial.drain()
        end = time.time()
    yield Figure("Finished/s, with a ledger handler", at_least=15), _rate(replies, end)
    yield _ceiling("Accept p99 ms, workers running", 1 / 3), _milliseconds(replies, 99)
    yield _ceiling("Memory MB (PSS), under load", 1), max(megabytes)


def steady(trial: Trial, options: Namespace) -> Results:
    _start_warm(trial)
    sent = trial.send(round(STEADY_RATE * options.seconds), rate=STEADY_RATE)
    time.sleep(0.2)  # So that polling does not compete with the last events.
    trial.drain()
    started = {events.suffix(key): at for key, at in work.read_notes(trial.contender.stage.notes)}
    waits = [started[suffix] - reply.sent_at for suffix, reply in sent.items()]
    yield _ceiling("At 50/s: accept p95 ms", 1), _milliseconds(list(sent.values()), 95)
    yield _ceiling("At 50/s: to handler start p95 ms", 1), percentile(waits, 95) * 1000


def effect(label: str, trial: Trial, options: Namespace) -> Results:
    _start_warm(trial)
    replies = trial.flood(options.seconds / 2)  # Working them off takes longer than sending.
    trial.drain()
    yield Figure(f"Finished/s, {label}", at_least=3), _rate(replies, time.time())


def slow_destination(trial: Trial, options: Namespace) -> Results:
    _start_warm(trial)
    possible = SLOW_CONCURRENCY / SLOW_REPLY_SECONDS
    figure = Figure("Forwarded/s, 200 ms replies, 50 at once", at_least=0.8 * possible)
    replies = list(trial.send(round(possible * options.seconds * 2)).values())
    trial.drain()
    yield figure, _rate(replies, time.time())


def backlog(trial: Trial, options: Namespace) -> Results:
    """Drain small events that arrived while no worker ran, and compare each fifth."""
    trial.contender.start_web()
    for sent in range(0, options.backlog, BACKLOG_BATCH):
        trial.send(min(BACKLOG_BATCH, options.backlog - sent), events.SMALL)
    trial.contender.start_workers()

    marks = []
    for target in [1, *(options.backlog * fifth // 5 for fifth in range(1, 6))]:
        wait_for(trial.contender.count_finished, target, interval=0.1)
        marks.append((trial.contender.count_finished(), time.time(), trial.megabytes()))
    counts, times, megabytes = zip(*marks, strict=True)

    def rate(first: int, last: int) -> float:
        return (counts[last] - counts[first]) / (times[last] - times[first])

    yield Figure(f"Backlog of {options.backlog:,}: drained/s"), rate(0, 5)
    slowest = min(rate(fifth, fifth + 1) for fifth in range(5))
    yield Figure("  rate, slowest fifth over the whole", at_least=0.7), slowest / rate(0, 5)
    yield _ceiling("  memory, peak over first fifth", 1.1), max(megabytes) / megabytes[1]


def _start_warm(trial: Trial) -> None:
    trial.contender.start_all()
    trial.warm_up()
    trial.drain()


def _ceiling(label: str, at_most: float) -> Figure:
    return Figure(label, at_most=at_most, lower_is_better=True)


def _rate(replies: list[Reply], end: float) -> float:
    return len(replies) / (end - min(reply.sent_at for reply in replies))


def _milliseconds(replies: list[Reply], rank: int) -> float:
    return percentile([reply.seconds for reply in replies], rank) * 1000


@dataclass(frozen=True)
class Measure:
    run: Callable[[Trial, Namespace], Results]
    peers: tuple[str, ...] = ("baseline",)
    work: str = ""
    reply_seconds: float = 0
    concurrency: int | None = None


MEASURES = {
    "accept": Measure(accept, peers=("baseline", "dj-stripe")),
    "serve": Measure(serve),
    "steady": Measure(steady, work="timed"),
    "once": Measure(partial(effect, "with once"), work="once"),
    "once_in": Measure(partial(effect, "with once_in"), work="once_in"),
    "forward": Measure(partial(effect, "with forwarding"), work="forward"),
    "slow": Measure(slow_destination, (), "forward", SLOW_REPLY_SECONDS, SLOW_CONCURRENCY),
    "backlog": Measure(backlog, peers=()),
}
