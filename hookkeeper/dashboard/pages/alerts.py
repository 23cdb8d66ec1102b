from flask import Blueprint, render_template, request

from hookkeeper import clock
from hookkeeper.dashboard.access import requires
from hookkeeper.settings import current_settings
from hookkeeper.store import alerts, processes

blueprint = Blueprint("alerts", __name__)
_PAGE = 50


@blueprint.get("/alerts")
@requires("viewer")
def index() -> str:
    cursor = request.args.get("cursor", type=int)
    cleared = alerts.cleared(_PAGE + 1, cursor and max(0, min(cursor, 2**62)))
    settings, failing = current_settings().alerts, alerts.failing_channels()
    return render_template(
        "alerts.html",
        firing=alerts.firing(),
        cleared=cleared[:_PAGE],
        next_cursor=cleared[_PAGE - 1].id if len(cleared) > _PAGE else None,
        channels=[
            (name, url.partition(":")[0], failing.get(name))
            for name, url in settings.urls().items()
        ],
        heartbeat=settings.heartbeat_url is not None,
        watched=any(p.role in ("scheduler", "lookout") for p in processes.alive(clock.now())),
    )
