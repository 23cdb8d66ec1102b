"""The list of events, and searching it."""

from collections.abc import Iterator
from typing import Any

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper import clock
from hookkeeper.dashboard import forms, listing, provider_links
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.downloads import csv_response
from hookkeeper.dashboard.zones import iso, query_zone
from hookkeeper.errors import UserError
from hookkeeper.masking import mask_text
from hookkeeper.money import as_decimal
from hookkeeper.operations.event_filter import EventFilter, Page
from hookkeeper.operations.search import Lookup
from hookkeeper.settings import current_settings
from hookkeeper.store import causes, event_lists, groups, lanes, vitals
from hookkeeper.store.groups import Choice
from hookkeeper.store.states import EVENT_STATES

blueprint = Blueprint("events", __name__)

_COLUMNS = "id source event_id type state received_at object_id amount currency step error message"
_BEHIND_SECONDS = 5
"""A busy inbox is never empty, so results carry a warning only once it is this far behind."""


@blueprint.get("/events")
@requires("viewer")
def index() -> ResponseReturnValue:
    types = groups.counts(Choice(), "type")
    sources = (source for _, source in groups.counts(Choice(), "state", "source"))
    choices = {
        "sources": sorted({*current_settings().sources, *sources}),
        "types": sorted(type for type, _ in types.most_common(500)),
        "zone": query_zone(request.args),
    }
    try:
        events, last_pk = _filter(), event_lists.last_id()
        page = events.page(forms.PAGE_SIZE, request.args.get("cursor"))
    except UserError as error:
        return render_template("events/index.html", problem=error, **choices), 400
    counts = events.counts()
    present = [state for state in EVENT_STATES if not counts or counts[state].number]
    return render_template(
        "events/index.html",
        events=events,
        listing=listing.of_page(page),
        counts=counts,
        last_pk=last_pk,
        actions=listing.actions_for(events.states or present),
        any_events=bool(types),
        **_about_the_search(events, found=bool(page.rows)),
        **choices,
    )


@blueprint.get("/events/live")
@requires("viewer")
def live() -> str:
    """New counts and states for a list that is open. Its rows stay where they are."""
    events = _filter()
    last_pk = forms.whole_number(request.args.get("last_pk")) or 0
    shown = [forms.whole_number(pk) or 0 for pk in request.args.get("shown", "").split()]
    rows = event_lists.rows(shown[: forms.PAGE_SIZE]).values()
    arrived = sum(row.id > last_pk for row in events.page(100).rows)
    page = Page(list(rows), None)
    return render_template(
        "events/live.html", counts=events.counts(), arrived=arrived, listing=listing.of_page(page)
    )


@blueprint.get("/events/<event_id>")
@requires("viewer")
def by_providers_id(event_id: str) -> ResponseReturnValue:
    return redirect(url_for(".index", q=event_id))


@blueprint.get("/events/export")
@requires("viewer")
def export() -> Response:
    return export_of(_filter())


def export_of(events: EventFilter) -> Response:
    events.search  # noqa: B018 - an error must come before the download begins
    return csv_response("events", _COLUMNS.split(), _csv_rows(events))


def _filter() -> EventFilter:
    return EventFilter.parse(request.args, query_zone(request.args))


def _about_the_search(events: EventFilter, *, found: bool) -> dict[str, Any]:
    lookup = events.search
    if not isinstance(lookup, Lookup):
        return {}
    unknown = lookup.unknown() if len(lookup.values) > 1 or not found else []
    since = vitals.waiting_since().get(lanes.INBOX)
    unindexed = since is not None and (not found or since < clock.now() - _BEHIND_SECONDS)
    if events.record:  # Its id may be one that the viewer must not see.
        return {"lookup": lookup, "unindexed": unindexed}
    sources = [s for s in current_settings().sources.values() if events.source in ("", s.name)]
    keyless = [source.name for source in sources if not source.api_key]
    return {
        "lookup": lookup,
        "unknown": unknown,
        "askable": [source for source in sources if source.api_key],
        "elsewhere": provider_links.searches_for(unknown[0], keyless) if unknown else {},
        "unindexed": unindexed,
    }


def _csv_rows(events: EventFilter) -> Iterator[list[object]]:
    for rows in events.pages():
        known = causes.named(row.cause for row in rows)
        for row in rows:
            cause, priced = known.get(row.cause), row.amount is not None and row.currency
            yield [
                *(row.id, row.source, row.event_id, row.type, row.state, iso(row.received_at)),
                mask_text(row.object_id or ""),
                as_decimal(row.amount or 0, row.currency or "") if priced else None,
                row.currency,
                *((cause.step, cause.error_class, cause.message) if cause else ("", "", "")),
            ]
