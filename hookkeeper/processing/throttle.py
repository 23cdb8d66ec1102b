"""How much a destination may be sent: its concurrency, its rate and its circuit breaker."""

from collections.abc import Sequence

from hookkeeper.processing.outcomes import Outcome
from hookkeeper.settings import Destination
from hookkeeper.store.lanes import LaneState

_CATCH_UP_SECONDS = 0.1
"""How much of an idle spell may be made up for in a burst, to cover the time between claims."""


def allowance(destination: Destination, lane: LaneState, running: int, now: float) -> int:
    if lane.paused or lane.next_at > now or (lane.open_until or 0) > now:
        return 0
    free = (1 if lane.open_until else destination.concurrency) - running
    if rate := destination.rate_per_second:
        free = min(free, 1 + int(min(now - lane.next_at, _CATCH_UP_SECONDS) * rate))
    return max(0, free)


def after_claiming(destination: Destination, lane: LaneState, count: int, now: float) -> LaneState:
    if count and (rate := destination.rate_per_second):
        return lane._replace(next_at=max(lane.next_at, now - _CATCH_UP_SECONDS) + count / rate)
    return lane


def after_attempts(
    destination: Destination, lane: LaneState, outcomes: Sequence[Outcome], now: float
) -> LaneState:
    """Also spares the retries of attempts that failed with the circuit open."""
    for outcome in outcomes:
        if outcome.verdict == "succeeded":
            lane = lane._replace(failures=0, open_until=None)
        elif outcome.failure and not outcome.failure.permanent:
            outcome.uses_retry = lane.open_until is None
            # Each step counts once, so one event that always fails cannot open the circuit.
            lane = lane._replace(
                failures=lane.failures + bool(lane.open_until or not outcome.claim.cause)
            )
            if lane.open_until or lane.failures >= destination.breaker_failures:
                lane = lane._replace(open_until=now + destination.breaker_seconds)
    return lane
