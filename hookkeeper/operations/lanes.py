"""Pause and resume handlers and destinations."""

from dataclasses import dataclass

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.settings import Settings
from hookkeeper.store import audit, lanes, processes
from hookkeeper.store.database import transaction


@dataclass(frozen=True)
class LaneView:
    name: str
    paused: bool
    circuit_open_until: float | None
    next_due_at: float | None


def overview(settings: Settings) -> list[LaneView]:
    """Handlers are known from live workers and waiting steps, since only workers import them."""
    states, waiting = lanes.states(), lanes.waiting()
    names = {name for name, state in states.items() if state.paused} | waiting.keys()
    names |= {destination.step for destination in settings.destinations.values()}
    names |= {step for process in processes.alive(clock.now()) for step in process.steps}
    shown = (states[name] for name in sorted(names - {lanes.EVERY}))
    return [LaneView(s.name, s.paused, s.open_until, waiting.get(s.name)) for s in shown]


def set_paused(name: str, paused: bool, actor: str, known: set[str]) -> str:
    """`name` is a step's, a destination's or `*` for all. Return the step's name."""
    step = name if name in {*known, lanes.EVERY} else f"destination:{name}"
    if step not in {*known, lanes.EVERY}:
        choices = ", ".join(sorted(known)) or "none"
        raise UserError(f"No handler or destination is named {name}. There are: {choices}.")
    with transaction():
        lanes.set_paused(step, paused)
        audit.record(actor, "pause" if paused else "resume", step)
    return step
