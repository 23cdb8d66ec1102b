from flask import Blueprint, abort
from pydantic import Field

from hookkeeper.dashboard.access import actor
from hookkeeper.dashboard.api.base import Items, Reply, Time, endpoint
from hookkeeper.errors import UserError
from hookkeeper.operations import lanes
from hookkeeper.settings import current_settings

blueprint = Blueprint("steps", __name__)


class Step(Reply):
    name: str
    paused: bool
    circuit_open_until: Time | None
    next_due_at: Time | None = Field(description="When its oldest waiting event is or was due.")


@blueprint.get("/steps")
@endpoint("viewer")
def list_steps() -> Items[Step]:
    """List the handlers and destinations."""
    return Items[Step](items=_steps())


@blueprint.post("/steps/<path:name>/pause")
@endpoint("operator")
def pause_step(name: str) -> Items[Step]:
    """Make the events of a handler, a destination or `*` wait. Return all the steps."""
    return _set_paused(name, paused=True)


@blueprint.post("/steps/<path:name>/resume")
@endpoint("operator")
def resume_step(name: str) -> Items[Step]:
    """Let it run again, and close its circuit. Return all the steps."""
    return _set_paused(name, paused=False)


def _set_paused(name: str, *, paused: bool) -> Items[Step]:
    try:
        lanes.set_paused(name, paused, actor(), {step.name for step in _steps()})
    except UserError as unknown:
        abort(404, str(unknown))
    return Items[Step](items=_steps())


def _steps() -> list[Step]:
    return [Step.model_validate(lane) for lane in lanes.overview(current_settings())]
