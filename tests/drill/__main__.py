"""Sends shuffled and repeated deliveries through real processes while they are killed and their
servers fail. Then checks, against the sender's own log, that every acknowledged event finished,
every effect happened once and every record is the newest.
"""

import argparse
import secrets
import sys

from benchmarks.stage import SETUPS
from tests.drill.run import drill

parser = argparse.ArgumentParser("python -m tests.drill", description=__doc__)
add = parser.add_argument
add("--setup", nargs="+", choices=SETUPS, default=list(SETUPS), help="default: both")
add("--deliveries", type=int, default=100_000, help="on each set-up (default: %(default)s)")
add("--repeats", type=int, default=6, help="of each fault (default: %(default)s)")
add("--seed", type=int, default=secrets.randbelow(10**6), help="repeats the traffic and faults")
add("--careless", action="store_true", help="credit without once_in, to see the drill fail")
options = vars(parser.parse_args())

failed = False
for setup in options.pop("setup"):
    print(f"\n{SETUPS[setup]}, seed {options['seed']}")
    problems = drill(setup, **options)
    print(*(f"FAILED. {problem}" for problem in problems), sep="\n", end="")
    print(
        "" if problems else "Passed: every event finished, every effect once, every record newest."
    )
    failed |= bool(problems)
sys.exit(failed)
