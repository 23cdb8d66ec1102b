"""Bulk actions: the preview, the progress and the record of each."""

from dataclasses import replace

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper import clock
from hookkeeper.dashboard import forms, listing
from hookkeeper.dashboard.access import actor, requires
from hookkeeper.dashboard.zones import query_zone
from hookkeeper.errors import UserError
from hookkeeper.operations import bulk
from hookkeeper.operations.event_filter import EventFilter, Page
from hookkeeper.operations.events import NEED_A_REASON
from hookkeeper.store import browsing, event_lists, processes
from hookkeeper.store import bulk as stored
from hookkeeper.store.tables.desk import BulkRun

blueprint = Blueprint("bulk", __name__, url_prefix="/bulk")

_RESULTS_UP_TO = 10_000
"""Counting the present states of a larger set would slow the page."""


@blueprint.get("")
@requires("viewer")
def index() -> str:
    return render_template(
        "bulk/index.html", page=browsing.bulk_runs(forms.PAGE_SIZE, forms.before())
    )


@blueprint.post("")
@requires("operator")
def prepare() -> ResponseReturnValue:
    action, again = forms.permitted_action(request.form.get("action", ""))
    zone = query_zone(request.form)
    events = EventFilter.parse(request.form, zone)
    if ticked := request.form.getlist("pk"):
        # The filter still applies, so that a row dealt with since the list was drawn drops out.
        events = replace(
            events, q="", record="", pks=[forms.whole_number(pk) or 0 for pk in ticked]
        )
    return _to(bulk.prepare(action, events, actor(), again=again, zone=zone))


@blueprint.get("/<int:run_id>")
@requires("viewer")
def show(run_id: int) -> str:
    run = _run(run_id)
    items = stored.sample(run_id, forms.PAGE_SIZE)
    rows = event_lists.rows([run.trial_pk or 0, *(pk for pk, _, _ in items)])
    return render_template(
        "bulk/show.html",
        run=run,
        needs_reason=run.action in NEED_A_REASON,
        runs_steps=run.action in bulk.RUN_STEPS,
        failure=stored.failure(run),
        unattended=not any(process.role == "worker" for process in processes.alive(clock.now())),
        trial=rows.get(run.trial_pk or 0),
        items=[(rows[pk], overtaken, outcome) for pk, overtaken, outcome in items if pk in rows],
        listing=listing.of_page(Page(list(rows.values()), None)),
        results=stored.results(run_id) if run.started_at and run.total <= _RESULTS_UP_TO else {},
    )


@blueprint.post("/<int:run_id>/start")
@requires("operator")
def start(run_id: int) -> ResponseReturnValue:
    run = _run(run_id)
    forms.permitted_action(run.action)
    skip = not request.form.get("superseded")
    try:
        bulk.start(run_id, actor(), request.form.get("reason"), skip_superseded=skip)
    except UserError as error:
        flash(str(error), "error")
    return _to(run)


@blueprint.post("/<int:run_id>/cancel")
@requires("operator")
def cancel(run_id: int) -> ResponseReturnValue:
    return _to(bulk.cancel(_run(run_id).id, actor()))


@blueprint.post("/<int:run_id>/undo")
@requires("operator")
def undo(run_id: int) -> ResponseReturnValue:
    return _to(bulk.prepare_undo(_run(run_id), actor()))


def _run(run_id: int) -> BulkRun:
    if (run := bulk.find(run_id)) is None:
        abort(404, "There is no such bulk action. Open Bulk actions to see them all.")
    return run


def _to(run: BulkRun) -> ResponseReturnValue:
    return redirect(url_for(".show", run_id=run.id), 303)
