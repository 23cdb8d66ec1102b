from flask import Blueprint, Response

from hookkeeper import clock
from hookkeeper.dashboard.access import requires
from hookkeeper.settings import current_settings

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/metrics")
@requires("viewer")
def scrape() -> Response:
    from hookkeeper.alerts import metrics  # Only those who scrape pay for the library.

    text = metrics.exposition(current_settings(), clock.now())
    return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")
