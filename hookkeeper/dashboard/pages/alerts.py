from flask import Blueprint, render_template

from hookkeeper import clock
from hookkeeper.dashboard import forms
from hookkeeper.dashboard.access import requires
from hookkeeper.settings import current_settings
from hookkeeper.store import alerts, processes

blueprint = Blueprint("alerts", __name__)
_PAGE = 50


@blueprint.get("/alerts")
@requires("viewer")
def index() -> str:
    cleared = alerts.page(_PAGE, forms.before(), cleared=True)
    settings, failing = current_settings().alerts, alerts.failing_channels()
    return render_template(
        "alerts.html",
        firing=alerts.firing(),
        cleared=cleared.rows,
        next_cursor=cleared.next,
        channels=[
            (name, url.partition(":")[0], failing.get(name))
            for name, url in settings.urls().items()
        ],
        heartbeat=settings.heartbeat_url is not None,
        watched=any(p.role in ("scheduler", "lookout") for p in processes.alive(clock.now())),
    )
