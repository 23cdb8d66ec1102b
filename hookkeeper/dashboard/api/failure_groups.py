from typing import Literal

from flask import Blueprint, abort
from pydantic import Field

from hookkeeper.dashboard.access import actor
from hookkeeper.dashboard.api.base import Input, Items, Reply, Time, endpoint, found
from hookkeeper.dashboard.api.bulk import BulkAction
from hookkeeper.errors import UserError
from hookkeeper.operations import triage
from hookkeeper.store.database import transaction

blueprint = Blueprint("failure_groups", __name__)


class FailureGroup(Reply):
    id: str
    step: str
    error_class: str
    message: str
    state: str
    owner: str
    first_seen: Time
    last_seen: Time
    sample_event: int
    count: int = Field(description="How many of its events are dead or retrying now.")
    states: dict[str, int]
    sources: dict[str, int]

    @staticmethod
    def of(group: triage.FailureGroup) -> "FailureGroup":
        cause = group.cause
        return FailureGroup(
            id=cause.id,
            step=cause.step,
            error_class=cause.error_class,
            message=cause.message,
            state=cause.state,
            owner=group.owner,
            first_seen=cause.first_seen,
            last_seen=cause.last_seen,
            sample_event=cause.sample_event_pk,
            count=group.count,
            states=group.states,
            sources=group.sources,
        )


class Triage(Input):
    state: Literal["open", "acknowledged", "resolved"] | None = None
    owner: str | None = Field(None, description="Blank gives it back to its source's owner.")
    note: str | None = Field(None, description="Notes are in the audit log, under `group:ID`.")


@blueprint.get("/failure-groups")
@endpoint("viewer")
def list_failure_groups() -> Items[FailureGroup]:
    """List the groups that have failing events, the most urgent first."""
    return Items[FailureGroup](items=list(map(FailureGroup.of, triage.groups())))


@blueprint.get("/failure-groups/<id>")
@endpoint("viewer")
def read_failure_group(id: str) -> FailureGroup:
    """Read one group. `/events?cause=ID` lists its events."""
    return _group(id)


@blueprint.patch("/failure-groups/<id>")
@endpoint("operator")
def triage_failure_group(id: str, body: Triage) -> FailureGroup:
    """Set its state or owner, or add a note."""
    _group(id)
    with transaction():
        if body.state is not None:
            triage.set_state(id, body.state, actor())
        if body.owner is not None:
            triage.assign(id, body.owner, actor())
        if body.note is not None:
            triage.add_note(id, body.note, actor())
    return _group(id)


@blueprint.post("/failure-groups/<id>/try-one")
@endpoint("operator", status=201, errors=(409,))
def try_one_of_a_failure_group(id: str) -> BulkAction:
    """Replay one of its events, and prepare the bulk replay of the rest."""
    _group(id)
    try:
        return BulkAction.of(triage.try_one(id, actor()))
    except UserError as refusal:
        abort(409, str(refusal))


def _group(id: str) -> FailureGroup:
    return FailureGroup.of(found(triage.find(id), "failure group"))
