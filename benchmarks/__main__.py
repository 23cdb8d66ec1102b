"""Measures Hookkeeper beside its peers, then checks that each finished all it acknowledged.

Each run has a new database. Figures are the median of the runs, then their range. Ratios are to
the best peer.
Databases go in the temporary folder: if that is in memory, set TMPDIR to a real disk.

A quick run, for tuning:
  make bench ARGS="--measure serve --setup sqlite --contender hookkeeper --runs 1"
"""

import argparse
import os
import platform
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import product

from benchmarks import report
from benchmarks.contenders import CONTENDERS
from benchmarks.measures import MEASURES, Figure, Measure
from benchmarks.stage import SETUPS, CheckFailed, Stage
from benchmarks.trial import Trial


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for name, choices in {"measure": MEASURES, "setup": SETUPS, "contender": CONTENDERS}.items():
        parser.add_argument(
            f"--{name}",
            nargs="+",
            choices=choices,
            default=list(choices),
            metavar="NAME",
            help=f"any of {', '.join(choices)} (default: all)",
        )
    add = parser.add_argument
    add("--runs", type=int, default=3, help="runs for each figure (default: %(default)s)")
    add("--seconds", type=float, default=5, help="load in each run (default: %(default)s)")
    add("--backlog", type=int, default=60_000, help="events to drain (default: %(default)s)")
    add("--no-check", action="store_true", help="skip the check afterwards, while tuning")
    return parser.parse_args()


def run(
    measure: Measure, setup: str, name: str, options: argparse.Namespace
) -> list[tuple[Figure, float]]:
    with ExitStack() as cleanup:
        stage = Stage(cleanup, setup, measure.work, measure.reply_seconds, measure.concurrency)
        trial = Trial(CONTENDERS[name](stage, cleanup))
        try:
            results = list(measure.run(trial, options))
            if not options.no_check:
                trial.check()
        except CheckFailed as error:
            sys.exit(f"{trial.contender.logs()}\n{name} failed the check. {error}")
        return results


def compare(setup: str, options: argparse.Namespace) -> None:
    results: dict[Figure, report.Runs] = defaultdict(lambda: defaultdict(list))
    solo = set()
    for title in options.measure:
        measure = MEASURES[title]
        # They take turns, so that the machine's changes of pace touch all alike.
        for _, name in product(range(options.runs), options.contender):
            if name != "hookkeeper" and name not in measure.peers:
                continue
            started = time.monotonic()
            for figure, value in run(measure, setup, name, options):
                results[figure][name].append(value)
                if not measure.peers:
                    solo.add(figure)
            print(f"{setup}, {title}, {name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    report.show(SETUPS[setup], options.contender, results, solo)


if __name__ == "__main__":
    options = parse_options()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for setup in options.setup:
        compare(setup, options)
    if not options.no_check:
        print("Every acknowledged event was stored and finished, once.")
