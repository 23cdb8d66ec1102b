"""Times each command's `--help`, and each short command from start to end on an empty database.

Figures are the median of the runs, then their range. `wide` times the start of `serve`.
  python -m compileall -q hookkeeper && python -m benchmarks.commands --setup sqlite
"""

import time

from benchmarks import rig
from benchmarks.report import spread
from hookkeeper.cli import main as hookkeeper
from hookkeeper.demo.installation import Installation

SHORT = [
    *("--version", "migrate", "users list", "tokens list", "steps list", "rejections list"),
    *("replay --state dead --dry-run", "prune", "erase customer-12@example.com --yes"),
    *("backup {new}.backup", "check"),
]


def milliseconds(installation: Installation, command: str) -> float:
    started = time.perf_counter()
    installation.run(*command.format(new=started).split())
    return (time.perf_counter() - started) * 1000


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    helps = [f"{name} --help".strip() for name in ("", *hookkeeper.commands)]
    for setup in options.setup:
        with rig.installed(setup) as trial:
            site = trial.contender.installation
            site.run("migrate")
            rows = [
                (command, spread([milliseconds(site, command) for _ in range(options.runs)]))
                for command in (*helps, *SHORT)
            ]
        rig.show([setup, "ms"], rows)


if __name__ == "__main__":
    main()
