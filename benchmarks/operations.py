"""What running Hookkeeper costs its receiver: logs, metrics, pruning, backups and alert checks.

python -m benchmarks.operations --setup sqlite --events 1000000
"""

import argparse
import os
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.contenders import Hookkeeper
from benchmarks.load import percentile
from benchmarks.report import number, spread
from benchmarks.stage import SETUPS, CheckFailed, Stage
from benchmarks.trial import Trial
from hookkeeper import clock, settings
from hookkeeper.alerts import watch
from hookkeeper.demo.installation import THIS_HOOKKEEPER
from hookkeeper.store import copying, schema, sql
from hookkeeper.store.database import on_sqlite, transaction
from hookkeeper.store.terms import SEGMENT_EVENTS

SEED = 1000
"""This many events take the real path. The rest are copies of their rows."""
OLD = 100 * 86400


def start(cleanup: ExitStack, setup: str, first_line: str = "") -> Trial:
    contender = Hookkeeper(Stage(cleanup, setup, "", 0, None), cleanup)
    config = contender.installation.folder / "hookkeeper.toml"
    config.write_text(f"{first_line}\n{config.read_text()}")
    contender.start_web()
    return Trial(contender)


def logs_and_metrics(setup: str, options: argparse.Namespace) -> Iterator[tuple]:
    rates = defaultdict(list)
    with ExitStack() as cleanup:
        trials = {False: start(cleanup, setup, 'log_level = "error"'), True: start(cleanup, setup)}
        for trial in trials.values():
            trial.warm_up()
        for _ in range(options.runs):
            for observed, trial in trials.items():
                with scraped_every_second(trial.contender) if observed else ExitStack():
                    replies = trial.flood(options.seconds)
                seconds = max(r.answered_at for r in replies) - min(r.sent_at for r in replies)
                rates[observed].append(len(replies) / seconds)
    yield "Accepted/s, with logs and a scrape each second", rates[False], rates[True], "0.9 or more"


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


def large_database(setup: str, options: argparse.Namespace) -> Iterator[tuple]:
    with ExitStack() as cleanup:
        trial = start(cleanup, setup)
        trial.send(SEED)
        with trial.contender.installation.role("worker"):
            trial.drain()
        url = trial.contender.stage.database_url
        config = settings.parse(
            {"database_url": url, "sources": {"stripe": {"provider": "stripe", "secrets": ["s"]}}},
            Path("hookkeeper.toml"),
        )
        with copying.opened(config.database_url):
            few = check_milliseconds(config)
            multiply(options.events // SEED)
            many = check_milliseconds(config)
        yield f"Alert check ms, at {options.events:,} events and not {SEED:,}", few, many, "about 1"

        for command in (["backup", "."], ["prune"]):
            for load, pace in ((f"{options.rate}/s", options.rate), ("full speed", None)):
                alone, beside = [], []
                for _ in range(options.runs):
                    alone.append(p99(trial, options.seconds, pace))
                    with running(trial.contender, command):
                        beside.append(p99(trial, options.seconds, pace))
                yield f"Accept p99 ms at {load}, during {command[0]}", alone, beside, "2 or less"


def check_milliseconds(config: settings.Settings) -> list[float]:
    def once() -> float:
        started = time.perf_counter()
        for check in watch.CHECKS:
            list(check(config, clock.now()))
        return (time.perf_counter() - started) * 1000

    return [min(once() for _ in range(50)) for _ in range(3)]


def multiply(copies: int) -> None:
    """Add old, finished events by copying the seed's rows under new ids."""
    tables = schema.metadata().tables
    for copy in range(1, copies):
        shift = copy * SEED
        changes = {
            "id": f"id + {shift}",
            "event_pk": f"event_pk + {shift}",
            "segment": f"(event_pk + {shift}) / {SEGMENT_EVENTS}",
            **{name: f"{name} || '{copy}'" for name in ("event_id", "object_id")},
            **{name: f"{name} - {OLD}" for name in ("received_at", "changed_at", "updated_at")},
        }
        with transaction():
            for name in ("events", "payloads", "steps", "attempts", "terms", "records"):
                columns = tables[name].columns.keys()
                values = ", ".join(changes.get(column, column) for column in columns)
                seed = f"{'id' if 'id' in columns else 'event_pk'} <= {SEED}"
                seed += " AND segment = 0" if name == "terms" else ""
                sql.run(
                    f"INSERT INTO {name} ({', '.join(columns)}) "
                    f"SELECT {values} FROM {name} WHERE {seed}"
                )
    with transaction():
        sql.run("UPDATE event_counts SET count = count * :copies", copies=copies)
        for name in ("events", "records"):
            copying.Driver.current().continue_after(tables[name], copies * SEED)
    sql.run("PRAGMA wal_checkpoint(TRUNCATE)" if on_sqlite() else "CHECKPOINT")


def p99(trial: Trial, seconds: float, rate: int | None) -> float:
    if rate:
        replies = trial.send(round(rate * seconds), rate=rate).values()
    else:
        replies = trial.flood(seconds)
    return percentile([reply.seconds for reply in replies], 99) * 1000


@contextmanager
def running(contender: Hookkeeper, arguments: list[str]) -> Iterator[None]:
    site = contender.installation
    command, env = [*THIS_HOOKKEEPER, *arguments], os.environ | site.env
    with subprocess.Popen(command, cwd=site.folder, env=env, stderr=subprocess.DEVNULL) as job:
        time.sleep(2)  # Past its imports.
        yield
        if job.poll() is not None:
            raise CheckFailed(f"`{arguments[0]}` ended before the load did. Give more --events.")
        job.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setup", choices=SETUPS, action="append")
    parser.add_argument("--only", choices=["logs", "database"])
    parser.add_argument("--events", type=int, default=200_000, help="each takes 9 kB of disk")
    parser.add_argument("--rate", type=int, default=500, help="deliveries a second")
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    measures = {"logs": logs_and_metrics, "database": large_database}
    for setup in options.setup or SETUPS:
        table = Table(setup, "Without", "With", "Ratio", "Target", box=box.MARKDOWN)
        for name in [options.only] if options.only else measures:
            for label, without, with_it, target in measures[name](setup, options):
                ratio = number(median(with_it) / median(without))
                table.add_row(label, spread(without), spread(with_it), ratio, target)
        Console(width=200).print(table)


if __name__ == "__main__":
    main()
