"""Measures `hookkeeper serve` on a database of a thousand events, and on far larger ones.

Each size is a new database: some thousands of events take the real path, and SQL copies all their
rows over a month. One in 50 is a dead letter. It then times floods of new events, steady traffic
and the pages, and gives what each event costs. Ten million take up to 30 GB of disk.
  python -m benchmarks.growth --setup postgres --events 1000000 --body 4-kB
"""

import os
import sys
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, product
from statistics import median
from types import SimpleNamespace

from benchmarks import events, load, multiply, pages, rig
from benchmarks.contenders import Hookkeeper
from benchmarks.gauges import Gauges
from benchmarks.report import spread
from benchmarks.stage import SETUPS, Stage, wait_for
from benchmarks.trial import Trial
from hookkeeper import logs
from hookkeeper.app import create_app
from hookkeeper.store import copying
from hookkeeper.store.database import db

FEW, SEED = 1000, 10_000
RATES = ("accepted/s, workers running", "finished/s")
KEPT_SHARE = 0.7
STEADY_RATES = (116, 1157)  # 10 and 100 million a day.
BODIES = {"4-kB": events.FULL, "200-B": events.TINY}
UNBOOKABLE = '"dollars", "email": "%(customer)s@example.com", "metadata": {"via": "web"}'
"""In place of the currency, it makes a dead letter and gives searches something to find."""
_FOR_LOADING = {
    "shared_buffers": "4GB",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    **dict.fromkeys(["fsync", "autovacuum"], "off"),
}

Figures = dict[str, list[float]]


class Grown(Hookkeeper):
    """Leaves the events that it was filled with out of the check."""

    filled = 0

    def count_finished(self) -> int:
        return super().count_finished() - self.filled

    def finished_ids(self) -> Iterable[str]:
        return islice(super().finished_ids(), self.count_finished())


def fill(trial: Trial, size: int, template: str) -> None:
    hookkeeper, seed = trial.contender, min(size, SEED)
    for _ in range(10):
        trial.send(seed // 500, template.replace('"usd"', UNBOOKABLE))
        trial.send(seed // 10 - seed // 500, template)
    wait_for(lambda: _at_rest(hookkeeper), seed)
    hookkeeper.web.stop()
    with _loading(hookkeeper.stage):
        if size > seed:
            multiply.multiply(size // seed - 1)
    os.sync()
    hookkeeper.web.start()
    hookkeeper.filled = hookkeeper.count_finished()
    trial.acknowledged.clear()


def _at_rest(hookkeeper: Hookkeeper) -> int:
    states = hookkeeper.api.read("/stats")["events"]
    return states["done"] + states["dead"]


@contextmanager
def _loading(stage: Stage) -> Iterator[None]:
    """PostgreSQL trades safety for speed during the block, and then has its defaults again."""
    if postgres := stage.postgres:
        usual, postgres.parameters = postgres.parameters, postgres.parameters | _FOR_LOADING
        postgres.restart()
    with copying.opened(stage.database_url):
        yield
    if postgres:
        postgres.execute("CHECKPOINT")
        postgres.parameters = usual
        postgres.restart()


def time_pages(trial: Trial) -> dict[str, float]:
    app = create_app(trial.contender.installation.folder / "hookkeeper.toml")
    milliseconds = pages.measure(SimpleNamespace(app=app))
    with app.app_context():
        db.engine.dispose()
    return milliseconds


@contextmanager
def costing(trial: Trial, figures: Figures, load_name: str) -> Iterator[None]:
    gauges, sent = Gauges(trial.contender), len(trial.acknowledged)
    used = gauges.processor_seconds()
    wal = gauges.wal_written() if gauges.stage.postgres else None
    yield
    sent = len(trial.acknowledged) - sent
    for part, seconds in sorted(gauges.processor_seconds().items()):
        figures[f"{load_name}: processor µs, {part}"].append((seconds - used[part]) / sent * 1e6)
    if wal is not None:
        figures[f"{load_name}: WAL bytes"].append((gauges.wal_written() - wal) / sent)


def flood(trial: Trial, figures: Figures, body: str, seconds: float) -> None:
    with costing(trial, figures, f"{body} in a flood"):
        sent = trial.send(round(Hookkeeper.ceiling * seconds), BODIES[body], seconds=seconds)
        trial.drain()
        rates = rig.rates(replies := list(sent.values()), time.time())
    p99 = load.percentile([reply.seconds for reply in replies], 99) * 1000
    for label, figure in zip((*RATES, "accept p99 ms"), (*rates, p99), strict=True):
        figures[f"{body}, {label}"].append(figure)


def measure(setup: str, size: int, options: Namespace) -> tuple[Figures, dict[str, float]]:
    template, figures = BODIES[options.body], defaultdict(list)
    source = {"provider": "stripe", "secrets": [events.SECRET]}
    with rig.installed(setup, Grown, sources={"stripe": source}) as trial:
        rig.serve(trial)
        gauges, started = Gauges(trial.contender), time.monotonic()
        fill(trial, size, template)
        filled_in = time.monotonic() - started
        print(f"Filled {trial.contender.stage.database_url} to {size:,}", file=sys.stderr)
        # On a large database the pages come last, since their previews leave work running.
        milliseconds = time_pages(trial) if size == FEW and not options.no_pages else {}
        each = gauges.database_bytes() / size
        trial.send(FEW)
        trial.drain()
        for _, name in product(range(options.runs), BODIES):
            flood(trial, figures, name, options.seconds)
        for rate in STEADY_RATES:
            with costing(trial, figures, f"4-kB at {rate:,}/s"):
                trial.send(round(rate * options.seconds), rate=rate)
                trial.drain()
        trial.check()
        if size != FEW and not options.no_pages:
            milliseconds = time_pages(trial)
    body = len(events.body("0" * 24, time.time(), template))
    figures[f"Bytes on disk, with a body of {body:,}"] = [each]
    figures["Bytes on disk, less the body"] = [each - body]
    figures["Events added while measuring"] = [len(trial.acknowledged)]
    figures["Seconds to fill"] = [filled_in]
    return figures, milliseconds


def compare(setup: str, options: Namespace) -> bool:
    """Print the tables again after each size, so that a long run can be cut short."""
    results, is_met = {}, True
    for size in [FEW, *options.events]:
        results[size], milliseconds = measure(setup, size, options)
        if size == FEW:
            at_first = milliseconds
            continue
        if milliseconds:
            is_met &= pages.report(f"{setup}, {size:,} events", at_first, milliseconds)
        labels = sorted(results[FEW], key=lambda label: ":" in label)
        rows = [[label, *(spread(each[label]) for each in results.values())] for label in labels]
        rig.show([f"{SETUPS[setup]}, per event", *(f"{n:,}" for n in results)], rows)
        for label in map(", ".join, product(BODIES, RATES)):
            share = median(results[size][label]) / median(results[FEW][label])
            verdict = "met" if share >= KEPT_SHARE else "MISSED"
            print(f"{label} at {size:,}: {share:.0%} (at least {KEPT_SHARE:.0%}: {verdict})")
            is_met &= share >= KEPT_SHARE
    return is_met


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--body", choices=BODIES, default="200-B", help="of the stored events")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="of load in each run")
    parser.add_argument("--no-pages", action="store_true")
    options = parser.parse_args()
    if any(size % SEED for size in options.events):
        parser.error(f"--events takes multiples of {SEED:,}")
    logs.configure("error")
    sys.excepthook = sys.__excepthook__  # Hookkeeper's own leaves out the message.
    met = [compare(setup, options) for setup in options.setup]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
