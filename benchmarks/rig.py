"""What the benchmarks of Hookkeeper alone share: its set-up, their options and their tables."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.contenders import Hookkeeper
from benchmarks.load import Reply
from benchmarks.stage import SETUPS, CheckFailed, Stage
from benchmarks.trial import Trial


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--setup", nargs="+", choices=SETUPS, default=list(SETUPS))
    return options


@contextmanager
def installed(setup: str, kind: type[Hookkeeper] = Hookkeeper, **config: object) -> Iterator[Trial]:
    """Yield a trial that has not started. Keywords replace top-level keys of its configuration."""
    with ExitStack() as cleanup:
        hookkeeper = kind(Stage(cleanup, setup, "", 0, None), cleanup)
        path = hookkeeper.installation.folder / "hookkeeper.toml"
        path.write_bytes(msgspec.toml.encode(msgspec.toml.decode(path.read_bytes()) | config))
        try:
            yield Trial(hookkeeper)
        except CheckFailed as error:
            sys.exit(f"{hookkeeper.logs()}\nThe check failed. {error}")


def serve(trial: Trial) -> float:
    """Start `hookkeeper serve`, and return the seconds until it was ready."""
    started, hookkeeper = time.monotonic(), trial.contender
    hookkeeper.start_all()
    hookkeeper.api.get(f"{hookkeeper.web.url}/readyz").raise_for_status()
    return time.monotonic() - started


def require_accepted(replies: Iterable[Reply]) -> None:
    if statuses := Counter(reply.status for reply in replies if reply.status != 200):
        raise CheckFailed(f"Refused, by status (0 is no reply): {dict(statuses)}")


def rates(replies: Sequence[Reply], finished_at: float) -> tuple[float, float]:
    """Return how many a second were accepted, and how many were finished."""
    start, end = min(r.sent_at for r in replies), max(r.answered_at for r in replies)
    return len(replies) / (end - start), len(replies) / (finished_at - start)


def show(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table(*headings, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    Console(width=200).print(table)
