"""Measures `hookkeeper serve` on a database of a thousand events, and on far larger ones.

Each size is a new database: some thousands of events take the real path, and SQL copies all their
rows over a month. One in 50 is a dead letter. It then times floods of new events, by turns with a
new small database, and steady traffic and the pages. Ten million take up to 30 GB of disk.

The first flood finds little cached. Before the others, the indexes of keys are read into memory,
where traffic would have left them.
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
from operator import truediv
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
from hookkeeper.store import copying, sql
from hookkeeper.store.database import db

FEW, SEED = 1000, 10_000
RATES = ("accepted/s, workers running", "finished/s")
KEPT_SHARE = 0.7
MOST_A_SECOND = 12_000
STEADY_RATES = (116, 1157)  # 10 and 100 million a day.
STEADY_SECONDS = 5
KEYS = {"events": "event_id", "records": "object_id", "ledger_entries": "reference"}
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
        postgres.run_in()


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


def flood(trial: Trial, figures: Figures, name: str, template: str, seconds: float) -> None:
    with costing(trial, figures, f"{name} in a flood"):
        sent = trial.send(round(MOST_A_SECOND * seconds), template, seconds=seconds)
        trial.drain()
        rates = rig.rates(replies := list(sent.values()), time.time())
    p99 = load.percentile([reply.seconds for reply in replies], 99) * 1000
    for label, figure in zip((*RATES, "accept p99 ms"), (*rates, p99), strict=True):
        figures[f"{name}, {label}"].append(figure)
    if postgres := trial.contender.stage.postgres:
        postgres.execute("CHECKPOINT")
    os.sync()  # What is left to write must not slow the other database's turn.


def read_keys(trial: Trial) -> None:
    with copying.opened(trial.contender.stage.database_url):
        # Twice, since a system soon evicts what it has read only once.
        for _, (table, key) in product(range(2), KEYS.items()):
            sql.run(f"SELECT count(*) FROM (SELECT {key} FROM {table} ORDER BY {key}) keys")


def steadily(trial: Trial, figures: Figures) -> None:
    for rate in STEADY_RATES:
        with costing(trial, figures, f"4-kB at {rate:,}/s"):
            trial.send(rate * STEADY_SECONDS, rate=rate)
            trial.drain()


@contextmanager
def grown(setup: str, size: int, figures: Figures, template: str) -> Iterator[Trial]:
    source = {"provider": "stripe", "secrets": [events.SECRET]}
    with rig.installed(setup, Grown, sources={"stripe": source}) as trial:
        rig.serve(trial)
        fill(trial, size, template)
        each = Gauges(trial.contender).database_bytes() / size
        body = len(events.body("0" * 24, time.time(), template))
        figures[f"Bytes on disk, with a body of {body:,}"].append(each)
        yield trial
        trial.check()


def compare(setup: str, size: int, options: Namespace) -> bool:
    template, few, many = BODIES[options.body], defaultdict(list), defaultdict(list)
    with grown(setup, size, many, template) as large:
        print(f"Filled {large.contender.stage.database_url} to {size:,}", file=sys.stderr)
        large.warm_up()
        large.drain()
        flood(large, many, "Cold", events.FULL, options.seconds)
        for _, (name, flooding) in product(range(options.runs), BODIES.items()):
            with grown(setup, FEW, few, template) as small:
                small.warm_up()
                small.drain()
                flood(small, few, name, flooding, options.seconds)
            read_keys(large)
            flood(large, many, name, flooding, options.seconds)
        steadily(large, many)
        is_met = report(setup, size, few, many)
        if not options.no_pages:  # They come last, since their previews leave work running.
            with grown(setup, FEW, few, template) as small:
                at_first = time_pages(small)
            is_met &= pages.report(f"{setup}, {size:,} events", at_first, time_pages(large))
    return is_met


def report(setup: str, size: int, few: Figures, many: Figures) -> bool:
    labels = sorted(many, key=lambda label: ":" in label)
    rows = [[name, spread(few[name]) if name in few else "", spread(many[name])] for name in labels]
    rig.show([f"{SETUPS[setup]}, per event", f"{FEW:,}", f"{size:,}"], rows)
    is_met = True
    for label in map(", ".join, product(BODIES, RATES)):
        share = median(map(truediv, many[label], few[label]))
        verdict = "met" if share >= KEPT_SHARE else "MISSED"
        print(f"{label} at {size:,}: {share:.0%} (at least {KEPT_SHARE:.0%}: {verdict})")
        is_met &= share >= KEPT_SHARE
    return is_met


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--body", choices=BODIES, default="200-B", help="of the stored events")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6, help="of load in each run")
    parser.add_argument("--no-pages", action="store_true")
    options = parser.parse_args()
    if any(size % SEED for size in options.events):
        parser.error(f"--events takes multiples of {SEED:,}")
    logs.configure("error")
    sys.excepthook = sys.__excepthook__  # Hookkeeper's own leaves out the message.
    met = [compare(*case, options) for case in product(options.setup, options.events)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
