"""Failures, grouped by cause."""

from collections.abc import Sequence

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper import clock
from hookkeeper.dashboard import charts, contents, forms, listing
from hookkeeper.dashboard.access import actor, requires
from hookkeeper.dashboard.veil import Veil
from hookkeeper.errors import UserError
from hookkeeper.operations import triage
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.operations.triage import FailureGroup
from hookkeeper.store import audit, browsing, causes, event_lists, history, trends, users
from hookkeeper.store.states import DEAD

blueprint = Blueprint("dead_letters", __name__, url_prefix="/dead-letters")


@blueprint.get("")
@requires("viewer")
def index() -> str:
    groups = triage.groups(also=[cause.id for cause in causes.latest(20)])
    failing = [group for group in groups if group.count]
    skip = forms.whole_number(request.args.get("skip")) or 0
    skip = skip if skip < len(failing) else 0
    shown = failing[skip : skip + forms.PAGE_SIZE]
    page = EventFilter(states=[DEAD]).page(forms.PAGE_SIZE // 2, request.args.get("cursor"))
    return render_template(
        "dead_letters/index.html",
        groups=shown,
        total=len(failing),
        skip=skip,
        cleared=[group for group in groups if not group.count],
        trends=_trends(shown),
        outline=charts.outline,
        listing=listing.of_page(page),
        mark=audit.mark(),
    )


@blueprint.get("/<cause_id>")
@requires("viewer")
def show(cause_id: str) -> str:
    mark, group = audit.mark(), _group(cause_id)
    page = triage.events_of(cause_id).page(forms.PAGE_SIZE // 2, request.args.get("cursor"))
    sample_pk = page.rows[0].id if page.rows else group.cause.sample_event_pk
    attempts = history.of(sample_pk).attempts
    sample = event_lists.rows([sample_pk]).get(sample_pk)
    values = _trends([group])[cause_id]
    return render_template(
        "dead_letters/show.html",
        group=group,
        listing=listing.of_page(page),
        sample=sample,
        attempt=next((a for a in attempts[::-1] if a.error and a.step == group.cause.step), None),
        veil=contents.of_event(sample).veil if sample else Veil(),
        activity=browsing.audit(100, None, target=triage.audit_target(cause_id)).rows,
        people=[user.email for user in users.everyone()],
        chart=charts.chart(
            "Failures in 24 hours",
            "bad",
            f"{sum(values):,}",
            values,
            trends.DAY.starts(clock.now()),
            "{:,.0f}".format,
            lambda period: url_for("events.index", cause=cause_id, by="failure", **period),
        ),
        mark=mark,
    )


@blueprint.post("/<cause_id>")
@requires("operator")
def change(cause_id: str) -> ResponseReturnValue:
    _group(cause_id)
    try:
        if "state" in request.form:
            triage.set_state(cause_id, request.form["state"], actor())
        elif "owner" in request.form:
            triage.assign(cause_id, request.form["owner"], actor())
        else:
            triage.add_note(cause_id, request.form.get("note", ""), actor())
    except UserError as error:
        flash(str(error), "error")
    return redirect(url_for(".show", cause_id=cause_id), 303)


@blueprint.post("/<cause_id>/try")
@requires("operator")
def try_one(cause_id: str) -> ResponseReturnValue:
    _group(cause_id)
    try:
        rest = triage.try_one(cause_id, actor(), forms.whole_number(request.form.get("mark")))
    except UserError as error:
        flash(str(error), "warning")
        return redirect(url_for(".show", cause_id=cause_id), 303)
    return redirect(url_for("bulk.show", run_id=rest.id), 303)


def _group(cause_id: str) -> FailureGroup:
    if (group := triage.find(cause_id)) is None:
        abort(404, "There is no such failure group. Open Dead letters to see the current ones.")
    return group


def _trends(groups: Sequence[FailureGroup]) -> dict[str, list[int]]:
    metrics = {f"cause:{group.cause.id}": group.cause.id for group in groups}
    found = trends.series(metrics, trends.DAY.starts(clock.now()))
    return {id: found[metric] for metric, id in metrics.items()}
