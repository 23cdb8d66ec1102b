"""Why requests were refused, and the way back in for those that were authentic."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper.dashboard.access import actor, requires
from hookkeeper.dashboard.zones import viewer_zone
from hookkeeper.operations.rejections import page, verify_again
from hookkeeper.settings import current_settings
from hookkeeper.store import rejections
from hookkeeper.times import parse_range

blueprint = Blueprint("rejections", __name__, url_prefix="/rejections")


@blueprint.get("")
@requires("viewer")
def index() -> str:
    settings, source = current_settings(), request.args.get("source")
    period = parse_range(request.args.get("from"), request.args.get("to"), viewer_zone())
    rows, next_cursor = page(source, request.args.get("cursor"), 50, *period)
    verifiable = {
        name: count
        for name, count in rejections.verifiable_counts().items()
        if name in settings.sources and source in (None, "", name)
    }
    return render_template(
        "rejections.html",
        rows=rows,
        next_cursor=next_cursor,
        verifiable=verifiable,
        sources=list(settings.sources),
        limits=settings.receiver,
    )


@blueprint.post("/verify")
@requires("admin")
def verify() -> ResponseReturnValue:
    settings, admit = current_settings(), "admit" in request.form
    source = settings.sources.get(request.form.get("source", "")) or abort(404)
    flash(verify_again(settings, source, actor(), admit=admit).summary(admitted=admit))
    return redirect(url_for(".index", source=source.name))
