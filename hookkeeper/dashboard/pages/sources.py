"""Each endpoint, and how it is doing."""

from flask import Blueprint, render_template, request

from hookkeeper.dashboard import forms
from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.endpoints import endpoints
from hookkeeper.store.states import DEAD, RETRYING

blueprint = Blueprint("sources", __name__)


@blueprint.get("/sources")
@requires("viewer")
def index() -> str:
    every, name = endpoints(), request.args.get("source")
    chosen = [endpoint for endpoint in every if endpoint.source.name == name] or every
    chosen.sort(key=lambda e: (not e.troubles, not (e.states[DEAD] or e.states[RETRYING])))
    return render_template(
        "sources.html",
        endpoints=chosen,
        in_full=len(chosen) <= forms.SOURCES_IN_FULL,
        is_one_of_many=len(chosen) < len(every),
    )
