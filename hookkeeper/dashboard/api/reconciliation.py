"""Everything that the morning review's pages offer."""

from datetime import date, timedelta
from typing import Annotated, Any, Literal

from flask import Blueprint, Response, abort
from pydantic import Field

from hookkeeper.dashboard.access import actor
from hookkeeper.dashboard.api.base import Input, Page, Paging, RowId, endpoint, found
from hookkeeper.dashboard.api.reconciliation_replies import (
    DayReply,
    DiffReply,
    DiffWithHistory,
    Review,
    RunReply,
)
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.errors import UserError
from hookkeeper.reconcile import days, decisions, export, requests, resolving
from hookkeeper.reconcile.differences import diff_as_json
from hookkeeper.reconcile.report import Report
from hookkeeper.settings import Source
from hookkeeper.store import diffs, runs
from hookkeeper.store.tables.reconciliation import Diff, Run

blueprint = Blueprint("reconciliation", __name__)

Day = Annotated[date, Field(ge=days.EARLIEST)]


class ReviewQuery(Input):
    until: Day | None = None
    days: int = Field(1, ge=1, le=92)


class RunQuery(Paging):
    source: str | None = None


class DiffQuery(Paging):
    source: str | None = None
    run: RowId | None = Field(
        None, description="Every difference of a run. Default: the open ones."
    )


class RunRequest(Input):
    source: str
    since: str | None = Field(None, alias="from", max_length=100)
    until: str | None = Field(None, alias="to", max_length=100)


class DiffDecision(Input):
    text: str = Field("", description="The assignee, the note, or the reason for accepting.")


class SignOffRequest(Input):
    source: str
    day: Day
    note: str = ""


@blueprint.get("/reconciliation")
@endpoint("viewer")
def read_review(query: ReviewQuery) -> Review:
    """Today's verdict, and each source's state on each of the last days."""
    last = min(query.until or date.max, days.today())
    first = last - timedelta(days=query.days - 1)
    calendars = days.between(days.sources(), first, last)
    state, verdict = days.verdict(days.today_among(calendars))
    every = [day for calendar in calendars for day in calendar]
    return Review(state=state, verdict=verdict, days=[DayReply.of(day) for day in every])


@blueprint.get("/reconciliation/runs")
@endpoint("viewer")
def list_runs(query: RunQuery) -> Page[RunReply]:
    """Runs, newest first."""
    rows = runs.newest(query.source, query.cursor_id, query.limit + 1)
    return Page[RunReply](items=[_reply(r) for r in rows[: query.limit]], next=_next(rows, query))


@blueprint.post("/reconciliation/runs")
@endpoint("operator", status=202, errors=(409,))
def start_run(body: RunRequest) -> RunReply:
    """Start a run, or resume today's unfinished one. A worker runs it."""
    try:
        return _reply(requests.start_typed(_source(body.source), actor(), body.since, body.until))
    except requests.Busy as busy:
        abort(409, str(busy))


@blueprint.get("/reconciliation/runs/<int:run_id>")
@endpoint("viewer")
def read_run(run_id: int) -> RunReply:
    """A run's report and progress."""
    return _reply(found(runs.get(run_id), "run"))


@blueprint.get("/reconciliation/runs/<int:run_id>/csv")
@endpoint("viewer", media_type="text/csv")
def export_run(run_id: int) -> Response:
    """A run's report for a spreadsheet."""
    report = Report(found(runs.get(run_id), "run"))
    return csv_response(report.file_name, export.COLUMNS, export.rows(report))


@blueprint.post("/reconciliation/runs/<int:run_id>/cancel")
@endpoint("operator")
def cancel_run(run_id: int) -> RunReply:
    """Stop a run. It stays partial."""
    requests.cancel(run := found(runs.get(run_id), "run"), actor())
    return _reply(run)


@blueprint.get("/reconciliation/diffs")
@endpoint("viewer", errors=(404,))
def list_diffs(query: DiffQuery) -> Page[DiffReply]:
    """Differences, oldest first."""
    resolving.close_finished_events()
    where = diffs.open_of(query.source)
    if query.run is not None:
        where = Report(found(runs.get(query.run), "run")).where
    rows = diffs.page(where, after=query.cursor_id or 0, limit=query.limit + 1)
    items = [DiffReply(**diff_as_json(diff)) for diff in rows[: query.limit]]
    return Page[DiffReply](items=items, next=_next(rows, query))


@blueprint.get("/reconciliation/diffs/<int:number>")
@endpoint("viewer")
def read_diff(number: int) -> DiffWithHistory:
    """One difference, with what people have done about it."""
    resolving.close_finished_events()
    return DiffWithHistory.of(found(diffs.get(number), "difference"))


def _decide(action: Literal["assign", "note", "accept", "recheck"], summary: str) -> None:
    def decide(number: int, body: DiffDecision) -> DiffWithHistory:
        diff = found(diffs.get(number), "difference")
        decisions.VERBS[action](diff, actor(), body.text)
        return DiffWithHistory.of(diff)

    decide.__name__, decide.__doc__ = f"{action}_diff", summary
    blueprint.post(f"/reconciliation/diffs/<int:number>/{action}")(endpoint("operator")(decide))


_decide("recheck", "Compare this one again now, and close it if it is gone.")
_decide("assign", "Assign a difference, or with no text leave it to nobody.")
_decide("note", "Add a note to a difference.")
_decide("accept", "Accept a difference, with a reason.")


@blueprint.post("/reconciliation/sign-offs")
@endpoint("operator")
def sign_off_day(body: SignOffRequest) -> DayReply:
    """Sign off a source's day. One that is not clean or repaired needs a note."""
    decisions.sign_off(source := _source(body.source), body.day, actor(), body.note)
    return DayReply.of(days.of(source, body.day))


def _source(name: str) -> Source:
    if source := days.source_named(name):
        return source
    raise UserError("source: no source of that name has an api_key.")


def _reply(run: Run) -> RunReply:
    summary: dict[str, Any] = Report(run).as_json()
    return RunReply(**summary)


def _next(rows: list[Run] | list[Diff], query: Paging) -> str | None:
    return str(rows[query.limit - 1].id) if len(rows) > query.limit else None
