"""Shows how far a long command is: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_LINE_SECONDS = 5


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """Yield a function that takes what is being done, and the share of it that is done."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bars:
            bar = bars.add_task("", total=1)
            yield lambda stage, share: bars.update(bar, description=stage, completed=share)
        return
    shown_at = time.monotonic()

    def show(stage: str, share: float) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > _LINE_SECONDS:
            shown_at = time.monotonic()
            click.echo(f"{stage}: {share:.0%}", err=True)

    yield show
