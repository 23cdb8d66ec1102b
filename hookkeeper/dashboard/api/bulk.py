from dataclasses import replace

from flask import Blueprint
from pydantic import Field

from hookkeeper.dashboard.access import actor
from hookkeeper.dashboard.api.base import (
    Input,
    Masked,
    Page,
    Paging,
    Reply,
    RowId,
    Time,
    endpoint,
    found,
)
from hookkeeper.dashboard.api.selection import Selection
from hookkeeper.dashboard.api.showing import Typed
from hookkeeper.dashboard.forms import permitted_action
from hookkeeper.operations import bulk
from hookkeeper.operations.events import Action
from hookkeeper.store import browsing
from hookkeeper.store import bulk as stored
from hookkeeper.store.tables.desk import BulkRun

blueprint = Blueprint("bulk", __name__)


class BulkAction(Reply):
    id: int
    action: str
    again: bool
    state: str = Field(description="counting, ready, running, finished or cancelled.")
    scope: str
    actor: str
    reason: Typed | None
    created_at: Time
    started_at: Time | None
    finished_at: Time | None
    trial_event: int | None = Field(
        validation_alias="trial_pk", description="Our id of the event that was tried first."
    )
    total: int
    superseded: int = Field(description="How many of the total newer events have overtaken.")
    breakdown: dict[str, dict[str, int]]
    skip_superseded: bool
    acted: int
    skipped: int
    error: Masked | None = Field(None, description="Why the work stopped, if it failed.")

    @staticmethod
    def of(run: BulkRun) -> "BulkAction":
        return BulkAction.model_validate(run).model_copy(update={"error": stored.failure(run)})


class BulkPreparation(Input):
    action: Action
    again: bool = Field(False, description="For a replay: also repeat the steps that succeeded.")
    filter: Selection = Field(description="An empty one means all events.")
    ids: list[RowId] | None = Field(None, description="Only these of them, by our ids.")


class BulkStart(Input):
    reason: str | None = None
    skip_superseded: bool | None = Field(
        None, description="By default, true for a replay or a release, and false otherwise."
    )


@blueprint.get("/bulk")
@endpoint("viewer")
def list_bulk_actions(query: Paging) -> Page[BulkAction]:
    """List those that have been started, newest first."""
    return Page[BulkAction].of_slice(
        browsing.bulk_runs(query.limit, query.cursor_id), BulkAction.of
    )


@blueprint.post("/bulk")
@endpoint("operator", status=201)
def prepare_bulk_action(body: BulkPreparation) -> BulkAction:
    """Freeze and count a set of events, and change none. Releasing needs an admin."""
    permitted_action(body.action)
    events = replace(body.filter.as_filter(), pks=body.ids)
    return BulkAction.of(bulk.prepare(body.action, events, actor(), again=body.again))


@blueprint.get("/bulk/<int:id>")
@endpoint("viewer")
def read_bulk_action(id: int) -> BulkAction:
    """Read its breakdown and progress."""
    return BulkAction.of(_run(id))


@blueprint.post("/bulk/<int:id>/start")
@endpoint("operator", status=202, errors=(409,))
def start_bulk_action(id: int, body: BulkStart) -> BulkAction:
    """Act on the frozen set, in the background. Starting it again does nothing."""
    action, _ = permitted_action(_run(id).action)
    skip = action in bulk.RUN_STEPS if body.skip_superseded is None else body.skip_superseded
    return BulkAction.of(bulk.start(id, actor(), body.reason, skip_superseded=skip))


@blueprint.post("/bulk/<int:id>/cancel")
@endpoint("operator")
def cancel_bulk_action(id: int) -> BulkAction:
    """Stop it. What has been done stays done."""
    return BulkAction.of(bulk.cancel(_run(id).id, actor()))


@blueprint.post("/bulk/<int:id>/undo")
@endpoint("operator", status=201, errors=(409,))
def prepare_undoing_a_discard(id: int) -> BulkAction:
    """Prepare the action that undoes a bulk discard. Start it like any other."""
    return BulkAction.of(bulk.prepare_undo(_run(id), actor()))


def _run(id: int) -> BulkRun:
    return found(bulk.find(id), "bulk action")
