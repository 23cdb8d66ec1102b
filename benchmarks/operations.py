"""What running Hookkeeper costs its receiver: logs, metrics, pruning, backups and alert checks.

A million events take about 20 GB of disk, with their backup:
  python -m benchmarks.operations --setup sqlite --events 1000000
"""

import argparse
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from statistics import median

from benchmarks import events, growth, rig
from benchmarks.contenders import Hookkeeper
from benchmarks.load import percentile
from benchmarks.report import number, spread
from benchmarks.stage import CheckFailed
from benchmarks.trial import Trial
from hookkeeper import clock, settings
from hookkeeper.alerts import watch
from hookkeeper.app import create_app
from hookkeeper.demo.installation import THIS_HOOKKEEPER

Row = tuple[str, list[float], list[float], str]


def logs_and_metrics(setup: str, options: argparse.Namespace) -> Iterator[Row]:
    with rig.installed(setup, log_level="error") as plain, rig.installed(setup) as observed:
        rates = {plain: [], observed: []}
        for trial in rates:
            trial.contender.start_web()
            trial.warm_up()
        for _ in range(options.runs):
            for trial, found in rates.items():
                with scraped_every_second(trial.contender) if trial is observed else nullcontext():
                    replies = trial.flood(options.seconds)
                found.append(rig.rates(replies, time.time())[0])
    yield "Accepted/s, with logs and a scrape each second", *rates.values(), "0.9 or more"


@contextmanager
def scraped_every_second(contender: Hookkeeper) -> Iterator[None]:
    stop, url = threading.Event(), f"{contender.web.url}/metrics"
    contender.api.get(url).raise_for_status()

    def scrape() -> None:
        while not stop.wait(1):
            contender.api.get(url).raise_for_status()

    scraper = threading.Thread(target=scrape)
    scraper.start()
    yield
    stop.set()
    scraper.join()


def large_database(setup: str, options: argparse.Namespace) -> Iterator[Row]:
    with filled(setup, options.events) as large:
        with filled(setup, growth.FEW) as small:
            label = f"Alert check ms, at {options.events:,} events and not {growth.FEW:,}"
            yield label, *check_milliseconds(small, large), "about 1"
        for command in options.commands:
            yield from (to_the_end if options.whole else in_samples)(large, command, options)


def in_samples(trial: Trial, command: str, options: argparse.Namespace) -> Iterator[Row]:
    """Time the first seconds of the command, by turns with as many without it."""
    loads = {f"{options.rate}/s": options.rate, "full speed": None}
    alone, beside = ({load: [] for load in loads} for _ in range(2))
    for _ in range(options.runs):
        for load, rate in loads.items():
            alone[load].append(p99(waits(trial, options.seconds, rate)))
        with running(trial, command) as job:
            time.sleep(1.5)  # Past its imports.
            for load, rate in loads.items():
                beside[load].append(p99(waits(trial, options.seconds, rate)))
            if job.poll() is not None:
                raise CheckFailed(f"`{command}` ended before the load did. Give more --events.")
    for load in loads:
        yield f"Accept p99 ms at {load}, during {command}", alone[load], beside[load], "2 or less"


def to_the_end(trial: Trial, command: str, options: argparse.Namespace) -> Iterator[Row]:
    alone, beside = waits(trial, options.runs * options.seconds, options.rate), []
    started = time.monotonic()
    with running(trial, command) as job:
        while job.poll() is None:
            beside += waits(trial, options.seconds, options.rate)
    if job.returncode:
        raise CheckFailed(f"`{command}` failed.")
    took = f"all {time.monotonic() - started:.0f} s of {command}"
    label = f"Accept p99 ms at {options.rate}/s, over {took}"
    yield label, [p99(alone)], [p99(beside)], "2 or less"


@contextmanager
def filled(setup: str, size: int) -> Iterator[Trial]:
    """Yield a receiver with no workers. Nearly all of its events are past their retention."""
    with rig.installed(setup, growth.Grown, retention_days=1) as trial:
        started = time.monotonic()
        rig.serve(trial)
        growth.fill(trial, size, events.FULL)
        trial.contender.web.stop()
        trial.contender.start_web()
        waits(trial, 2, 500)  # A cold start would flatter every ratio.
        print(f"Filled to {size:,} in {time.monotonic() - started:.0f} s.", file=sys.stderr)
        yield trial


def settings_of(trial: Trial) -> settings.Settings:
    os.environ.update(trial.contender.installation.env)
    return settings.load()


def check_milliseconds(*trials: Trial) -> list[list[float]]:
    """The databases take turns, so that the machine's changes of pace touch both alike."""
    apps = {create_app(settings_of(trial)): [] for trial in trials}
    for _ in range(200):
        for app, found in apps.items():
            with app.app_context():
                started = time.perf_counter()
                for check in watch.CHECKS:
                    list(check(app.config["SETTINGS"], clock.now()))
                found.append((time.perf_counter() - started) * 1000)
    return [[median(found[n : n + 50]) for n in range(0, 200, 50)] for found in apps.values()]


def waits(trial: Trial, seconds: float, rate: int | None) -> list[float]:
    if rate:
        return [reply.seconds for reply in trial.send(round(rate * seconds), rate=rate).values()]
    return [reply.seconds for reply in trial.flood(seconds)]


def p99(seconds: list[float]) -> float:
    return percentile(seconds, 99) * 1000


@contextmanager
def running(trial: Trial, command: str) -> Iterator[subprocess.Popen]:
    site = trial.contender.installation
    arguments, env = [*THIS_HOOKKEEPER, *command.split()], os.environ | site.env
    silent = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(arguments, cwd=site.folder, env=env, **silent) as job:
        try:
            yield job
        finally:
            job.terminate()
    os.sync()  # What it leaves behind must not slow the next run.
    trial.warm_up()


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--only", choices=["logs", "database"])
    parser.add_argument("--commands", nargs="*", default=["backup", "prune"])
    parser.add_argument("--whole", action="store_true", help="time each command to its end")
    parser.add_argument(
        "--events", type=int, default=200_000, help=f"a multiple of {growth.SEED:,}"
    )
    parser.add_argument("--rate", type=int, default=500, help="deliveries a second")
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    measures = {"logs": logs_and_metrics, "database": large_database}
    for setup in options.setup:
        rows = [
            (label, spread(plain), spread(loaded), number(median(loaded) / median(plain)), target)
            for name in ([options.only] if options.only else measures)
            for label, plain, loaded, target in measures[name](setup, options)
        ]
        rig.show([setup, "Without", "With", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
