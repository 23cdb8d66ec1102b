"""The morning review: today's verdict, a calendar for each source, reports and differences."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from flask import (
    Blueprint,
    flash,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue
from sqlalchemy import ColumnElement

from hookkeeper.dashboard import forms, provider_links, versions
from hookkeeper.dashboard.access import actor, requires
from hookkeeper.dashboard.api.base import found
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.errors import UserError
from hookkeeper.masking import mask_text
from hookkeeper.reconcile import days, decisions, export, requests, resolving
from hookkeeper.reconcile.differences import explain, masked_sides, state_of
from hookkeeper.reconcile.report import Report
from hookkeeper.settings import Source
from hookkeeper.store import browsing, diffs, runs
from hookkeeper.store.tables.reconciliation import Diff, Run

blueprint = Blueprint("reconciliation", __name__, url_prefix="/reconciliation")
_PAGE, _WEEKS = 100, 5
_DONE = {"assign": "Assigned.", "note": "The note was added.", "accept": "Accepted."}


@blueprint.context_processor
def _helpers() -> dict[str, Any]:
    return {"explain": explain, "sides_of": masked_sides, "state_of": state_of}


@blueprint.get("")
@requires("viewer")
def review() -> str:
    every, chosen = days.sources(), days.source_named(request.args.get("source", ""))
    sources = [chosen] if chosen else every
    where = diffs.open_of(chosen.name if chosen else None)
    return render_template(
        "reconciliation/review.html",
        **(_calendars(sources) if len(sources) <= forms.SOURCES_IN_FULL else _table(sources)),
        is_one_of_many=len(sources) < len(every),
        in_question=diffs.amounts(where),
        **_listing(where),
    )


def _calendars(sources: list[Source]) -> dict[str, Any]:
    today = days.today()
    last = min(_date(request.args["until"]), today) if request.args.get("until") else today
    first = last - timedelta(days=last.weekday(), weeks=_WEEKS - 1)
    calendars = days.between(sources, first, last)
    todays, latest = days.today_among(calendars), [runs.latest(source.name) for source in sources]
    return {
        "verdict": days.verdict(todays),
        "sources": list(zip(todays, calendars, [r and Report(r) for r in latest], strict=True)),
        "earlier": max(first - timedelta(days=1), days.EARLIEST),
    }


def _table(sources: list[Source]) -> dict[str, Any]:
    todays = days.on(sources, days.today())
    todays.sort(key=lambda day: days.WORST_FIRST.index(day.state))
    return {"verdict": days.verdict(todays), "table": todays}


@blueprint.get("/days/<source>/<day>")
@requires("viewer")
def day(source: str, day: str) -> str:
    reviewed = days.of(_source(source), _date(day))
    ids = [run.id for run in reviewed.runs] or [0]
    return _report_page(reviewed.run, reviewed, diffs.of_runs(source, ids[0], ids[-1]))


@blueprint.get("/runs/<int:run_id>")
@requires("viewer")
def report(run_id: int) -> str:
    run = found(runs.get(run_id), "run")
    source = days.source_named(run.source)
    reviewed = days.of(source, date.fromisoformat(run.day)) if source else None
    return _report_page(run, reviewed, diffs.of_runs(run.source, run.id, run.id))


def _report_page(run: Run | None, reviewed: days.Day | None, where: ColumnElement[bool]) -> str:
    only_open = request.args.get("show") == "open"
    return render_template(
        "reconciliation/report.html",
        report=run and Report(run),
        day=reviewed,
        found=diffs.count(where),
        only_open=only_open,
        **_listing(where & diffs.IS_OPEN if only_open else where),
    )


@blueprint.get("/runs/<int:run_id>/progress")
@requires("viewer")
def progress(run_id: int) -> ResponseReturnValue:
    report = Report(found(runs.get(run_id), "run"))
    response = make_response(render_template("reconciliation/progress.html", report=report))
    if not report.running:
        response.headers["HX-Refresh"] = "true"
    return response


@blueprint.get("/runs/<int:run_id>/csv")
@requires("viewer")
def download(run_id: int) -> ResponseReturnValue:
    report = Report(found(runs.get(run_id), "run"))
    return csv_response(report.file_name, export.COLUMNS, export.rows(report))


@blueprint.post("/sources/<source>/run")
@requires("operator")
def start(source: str) -> ResponseReturnValue:
    return redirect(url_for(".report", run_id=requests.start(_source(source), actor()).id), 303)


@blueprint.post("/runs/<int:run_id>/cancel")
@requires("operator")
def cancel(run_id: int) -> ResponseReturnValue:
    try:
        requests.cancel(found(runs.get(run_id), "run"), actor())
    except UserError as error:
        flash(str(error), "warning")
    return redirect(url_for(".report", run_id=run_id), 303)


@blueprint.post("/days/<source>/<day>/sign-off")
@requires("operator")
def sign_off(source: str, day: str) -> ResponseReturnValue:
    try:
        decisions.sign_off(_source(source), _date(day), actor(), request.form.get("note", ""))
    except UserError as error:
        flash(str(error), "error")
    return redirect(url_for(".day", source=source, day=day), 303)


@blueprint.get("/diffs/<int:number>")
@requires("viewer")
def diff(number: int) -> str:
    resolving.close_finished_events()
    diff = found(diffs.get(number), "difference")
    return render_template(
        "reconciliation/diff.html",
        diff=diff,
        history=diffs.remarks([diff.id]),
        events=versions.events_about(diff.source, diff.object_id)[0][:10] if diff.object_id else [],
        record=browsing.record(source=diff.source, type=diff.object_type, object_id=diff.object_id),
        at_provider=_provider_link(diff),
    )


@blueprint.post("/diffs/<int:number>/<any(recheck, assign, note, accept):action>")
@requires("operator")
def decide(number: int, action: str) -> ResponseReturnValue:
    diff = found(diffs.get(number), "difference")
    try:
        decisions.VERBS[action](diff, actor(), request.form.get("text", ""))
        if action in _DONE or diff.closed_at:
            flash(_DONE.get(action, "Rechecked: the difference is gone."))
        else:
            flash("Rechecked: the difference is still there.", "warning")
    except UserError as error:
        flash(str(error), "error")
    return redirect(url_for(".diff", number=number), 303)


def _listing(where: ColumnElement[bool]) -> dict[str, Any]:
    after = min(max(request.args.get("cursor", 0, int), 0), 10**18)
    rows = diffs.page(where, after=after, limit=_PAGE + 1)
    more = rows[_PAGE - 1].id if len(rows) > _PAGE else None
    return {"diffs": rows[:_PAGE], "diff_count": diffs.count(where), "next_cursor": more}


def _provider_link(diff: Diff) -> str | None:
    if mask_text(diff.subject_id) != diff.subject_id:
        return None
    type = "event" if diff.against == diffs.EVENTS else diff.type
    return provider_links.page_of(diff.source, type, diff.subject_id, diff.account)


def _source(name: str) -> Source:
    return found(days.source_named(name), "source with an api_key")


def _date(text: str) -> date:
    day = date.min
    with suppress(ValueError):
        day = date.fromisoformat(text)
    return found(day if days.EARLIEST <= day <= days.today() else None, "day")
