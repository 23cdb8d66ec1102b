"""Long jobs rest between short bursts, which leaves processor, disk and locks to the receiver.

A low priority alone would not do: it reaches neither PostgreSQL nor the disk.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

_BURST_SECONDS = 0.001
_LONGEST_REST = 1


@dataclass
class Pace:
    rest_factor: float
    """It rests this many times as long as it has worked."""
    flush: Callable[[], None]
    """Called before each rest, since one large flush would stall the receiver's small ones."""
    _rested_at: float = field(default_factory=time.monotonic, init=False)

    def rest(self) -> None:
        """Call it often, and outside a transaction. It returns at once unless a rest is due."""
        if time.monotonic() - self._rested_at > _BURST_SECONDS:
            self.flush()
            worked = time.monotonic() - self._rested_at
            time.sleep(min(worked * self.rest_factor, _LONGEST_REST))
            self._rested_at = time.monotonic()
