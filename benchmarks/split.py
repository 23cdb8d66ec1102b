"""Shows where the processor's time goes in a flood through `hookkeeper serve`.

One flood is timed, and py-spy samples another to share that time out. It needs leave to trace
other processes, which usually means root.
  python -m benchmarks.split --setup sqlite
"""

import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks import rig
from benchmarks.gauges import Gauges
from benchmarks.stage import SETUPS
from benchmarks.trial import Trial

SECONDS = 6
ASLEEP = ("_worker", ".repeat", ".watch", "Condition.wait", "_file_lock", "Intake._gather")
"""Stopping a thread to sample it wakes it, so py-spy can take one that sleeps here for busy."""
# A sample counts towards the first of its side's parts whose mark is in its stack.
PARTS = {
    "web": {
        "providers/scheme.py": "Signature",
        "processing/admission.py": "Parsing and identifying",
        "hookkeeper/logs.py": "Log line",
        "._commit (": "Commit",
        "": "gunicorn, uvicorn and the event loop",
    },
    "workers": {
        "providers/decoding.py": "Parsing",
        "/terms.py": "Search terms, with their inserts",
        "store/sql.py": "Other statements",
        "store/driver.py": "Commits",
        "processing/runner.py": "Handler",
        "hookkeeper/logs.py": "Log line",
        "": "Records, steps, ledger and counts, in Python",
    },
}


def timed_flood(trial: Trial) -> dict[str, float]:
    """Return the microseconds that an event costs each side."""
    gauges = Gauges(trial.contender)
    before = gauges.processor_seconds()
    events = len(trial.flood(SECONDS))
    trial.drain()
    after = gauges.processor_seconds()
    return {side: (seconds - before[side]) / events * 1e6 for side, seconds in after.items()}


def sampled_flood(trial: Trial) -> Counter[tuple[str, str]]:
    output = trial.contender.stage.folder / "samples.txt"
    command = [Path(sys.executable).with_name("py-spy"), "record", "--output", output]
    options = ["--format=raw", "--nolineno", "--subprocesses", "--rate=50"]
    pid = f"--pid={trial.contender.web.process.pid}"
    with subprocess.Popen([*command, *options, pid], stdout=subprocess.DEVNULL) as spy:
        trial.flood(2 * SECONDS)
        trial.drain()
        spy.send_signal(signal.SIGINT)
    samples: Counter[tuple[str, str]] = Counter()
    for line in output.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        if stack.rpartition(";")[2].partition(" ")[0].endswith(ASLEEP):
            continue
        side = "web" if "hookkeeper/receiver/" in stack else "workers"
        part = next(part for mark, part in PARTS[side].items() if mark in stack)
        samples[side, part] += int(count)
    return samples


def measure(setup: str) -> dict[tuple[str, str], float]:
    with rig.installed(setup) as trial:
        rig.serve(trial)
        trial.flood(1)
        trial.drain()
        costs, samples = timed_flood(trial), sampled_flood(trial)
        trial.check()
    split = {(side, "All"): cost for side, cost in costs.items()}
    for side, parts in PARTS.items():
        total = sum(samples[side, part] for part in parts.values())
        split |= {(side, p): costs[side] * samples[side, p] / total for p in parts.values()}
    return split


if __name__ == "__main__":
    for setup in rig.parser(__doc__).parse_args().setup:
        rows = ([*key, f"{cost:.0f}"] for key, cost in sorted(measure(setup).items()))
        rig.show([SETUPS[setup], "Part", "µs per event"], rows)
