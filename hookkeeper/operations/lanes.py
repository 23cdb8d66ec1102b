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
    shown = (states.get(name) or lanes.LaneState(name) for name in sorted(names))
    return [LaneView(s.name, s.paused, s.open_until, waiting.get(s.name)) for s in shown]


def set_paused(name: str, paused: bool, actor: str, known: set[str]) -> str:
    """Return the step's name, for which a destination's own will do. Resuming closes a circuit."""
    step = name if name in known else f"destination:{name}"
    if step not in known:
        choices = ", ".join(sorted(known)) or "none"
        raise UserError(f"No handler or destination is named {name}. There are: {choices}.")
    with transaction():
        lanes.take_turn()
        lanes.save(lanes.state(step)._replace(paused=paused, failures=0, open_until=None))
        audit.record(actor, "pause" if paused else "resume", step)
    return step
