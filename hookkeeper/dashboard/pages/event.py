"""One event: what happened to it, what it carried, and what a person can do about it."""

from itertools import pairwise
from typing import Any

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper.dashboard import contents, disclosure, forms, listing, provider_links
from hookkeeper.dashboard.access import actor, requires
from hookkeeper.dashboard.wording import ACTIONS
from hookkeeper.errors import UserError
from hookkeeper.masking import mask_text
from hookkeeper.operations import superseded
from hookkeeper.operations.events import act
from hookkeeper.store import audit, causes, event_lists, event_order, history, lanes
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.event_order import Position
from hookkeeper.store.groups import Choice
from hookkeeper.store.history import History
from hookkeeper.store.states import DEAD, HELD, RETRYING, UNUSABLE
from hookkeeper.store.tables.desk import Cause
from hookkeeper.store.tables.steps import Attempt

blueprint = Blueprint("event", __name__, url_prefix="/events/<int:pk>")


@blueprint.get("")
@requires("viewer")
def show(pk: int) -> str:
    return _page(_row(pk), revealed=False)


@blueprint.post("/reveal")
@requires("operator")
def reveal(pk: int) -> str:
    disclosure.note_reveal(row := _row(pk))
    return _page(row, revealed=True)


@blueprint.post("/body")
@requires("operator")
def download(pk: int) -> Response:
    return disclosure.download(_row(pk))


@blueprint.post("/act")
@requires("operator")
def change(pk: int) -> ResponseReturnValue:
    action, again = forms.permitted_action(name := request.form.get("action", ""))
    reason, mark = request.form.get("reason"), forms.whole_number(request.form.get("mark"))
    try:
        refusal = act(action, [_row(pk).id], actor(), reason, again=again, audit_mark=mark).get(pk)
    except UserError as error:
        refusal = str(error)
    if refusal:
        flash(f"Nothing was changed. {mask_text(refusal)}", "warning")
    else:
        flash(f"The event was {ACTIONS[name].done}.")
    return redirect(url_for(".show", pk=pk), 303)


def _row(pk: int) -> EventRow:
    if (row := event_lists.rows([pk]).get(pk)) is None:
        abort(404, "There is no such event. Search for the provider's id instead.")
    return row


def _page(row: EventRow, *, revealed: bool) -> str:
    mark, held = audit.mark(), contents.of_event(row, lifted=revealed)
    past = history.of(row.id)
    effects = history.effects_of([row.id]).get(row.id, [])
    alike = Choice(state=[row.state], cause=[row.cause])
    unplayable = held.erased or row.cause == UNUSABLE
    return render_template(
        "events/show.html",
        event=row,
        contents=held,
        veil=held.veil,
        past=past,
        timeline=_timeline(past),
        repeated=_repeated(past),
        lanes=lanes.states(),
        effects=effects,
        doers=event_lists.rows(note.done_by for note in effects if note.done_by),
        cause=_cause(row, past),
        record=held.record,
        superseded=row.state in (DEAD, RETRYING, HELD) and superseded.at_a_glance(row),
        at_provider=provider_links.page_of(row.source, "event", row.event_id, row.account),
        neighbours=event_order.neighbours(alike, Position(row.received_at, row.id)),
        actions=[a for a in listing.actions_for([row.state]) if not (unplayable and a == "replay")],
        mark=mark,
    )


def _cause(row: EventRow, past: History) -> Cause | None:
    """A dead event can be in the group of a step that is only retrying, which did not kill it."""
    fatal = [step.cause for step in past.steps if step.state == row.state == DEAD]
    retried = any((step.state, step.cause) == (RETRYING, row.cause) for step in past.steps)
    id = fatal[0] if fatal and retried else row.cause
    return causes.named([id]).get(id)


def _timeline(past: History) -> list[tuple[float, str, Any]]:
    moments: list[tuple[float, str, Any]] = [
        *((attempt.started_at, "attempt", attempt) for attempt in past.attempts),
        *((entry.at, "person", entry) for entry in past.audit),
    ]
    if past.duplicates:
        moments.append((past.duplicates.first_at, "duplicates", past.duplicates))
    return sorted(moments, key=lambda moment: moment[0])


def _repeated(past: History) -> list[Attempt]:
    """Return the attempts that failed just as their step's next attempt did."""
    by_step = sorted(past.attempts, key=lambda attempt: attempt.step)
    return [a for a, b in pairwise(by_step) if a.error and (a.step, a.error) == (b.step, b.error)]
