"""A token bucket."""

from time import monotonic


class Allowance:
    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._left, self._at = burst, monotonic()

    def has(self, amount: float = 1) -> bool:
        now = monotonic()
        self._left = min(self._burst, self._left + (now - self._at) * self._per_second)
        self._at = now
        return self._left >= amount

    def spend(self, amount: float = 1) -> None:
        """It may go into debt, which is paid off before anything more is allowed."""
        self._left -= amount

    def take(self, amount: float = 1) -> bool:
        if allowed := self.has(amount):
            self.spend(amount)
        return allowed
