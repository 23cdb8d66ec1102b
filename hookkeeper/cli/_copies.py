"""What the commands that copy a database have in common."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hookkeeper import clock
from hookkeeper.cli._progress import progress
from hookkeeper.errors import UserError, cause_of

if TYPE_CHECKING:
    from hookkeeper.operations.backups import Contents
    from hookkeeper.store.copying import Progress


@contextmanager
def copying(what: str) -> Iterator["Progress"]:
    """Show progress, and word the failures of disks and databases."""
    from hookkeeper.store.copying import is_database_error

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that scratch files are removed.
    try:
        with progress() as show:
            yield show
    except Exception as error:
        if not (isinstance(error, OSError) or is_database_error(error)):
            raise
        raise UserError(f"The {what} failed, and nothing was changed: {cause_of(error)}") from None


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items())


def described(contents: "Contents") -> str:
    lines = [f"It holds {counted(contents.counts)}."]
    if contents.last_receipt:
        at = clock.as_datetime(contents.last_receipt)
        lines.append(f"Its last event was received at {at:%Y-%m-%d %H:%M:%S} UTC.")
    if not contents.checksummed:
        lines.append("Its .sha256 file is missing, so damage inside a payload would go unseen.")
    return "\n".join(lines)
