"""Each endpoint, and how it is doing."""

from flask import Blueprint, render_template

from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.endpoints import endpoints

blueprint = Blueprint("sources", __name__)


@blueprint.get("/sources")
@requires("viewer")
def index() -> str:
    return render_template("sources.html", endpoints=endpoints())
