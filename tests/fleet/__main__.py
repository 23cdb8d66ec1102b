"""Runs receivers, workers and schedulers as separate installations that share only PostgreSQL and
Redis, and kills some under load. Then checks all that the drill does, and that the nightly run and
each alert came once, and that a login and the metrics are the same at every receiver.
"""

import argparse
import secrets
import sys

from tests.fleet.run import run_fleet

parser = argparse.ArgumentParser("python -m tests.fleet", description=__doc__)
parser.add_argument("--size", type=int, default=3, help="machines of each role; 2 or more")
parser.add_argument("--deliveries", type=int, default=50_000)
parser.add_argument("--rounds", type=int, default=10, help="each kills a machine of every role")
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
options = parser.parse_args()

print(f"Seed {options.seed}")
if problems := run_fleet(**vars(options)):
    sys.exit("\n".join(f"FAILED. {problem}" for problem in problems))
print("Passed: the fleet acted as one installation.")
