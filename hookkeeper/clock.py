"""The one source of the time, in Unix seconds, so that tests can move it."""

import time
from datetime import UTC, datetime

offset = 0.0


def now() -> float:
    return time.time() + offset


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
