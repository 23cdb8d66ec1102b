"""Handlers and destinations: whether each is running, and pausing it."""

from collections import Counter
from urllib.parse import urlsplit

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hookkeeper import clock
from hookkeeper.dashboard.access import actor, requires
from hookkeeper.operations import lanes, triage
from hookkeeper.settings import current_settings
from hookkeeper.store import processes, steps

blueprint = Blueprint("steps", __name__, url_prefix="/steps")


@blueprint.get("")
@requires("viewer")
def index() -> str:
    settings, now = current_settings(), clock.now()
    failing: Counter[str] = Counter()
    for group in triage.groups():
        failing[group.cause.step] += group.count
    return render_template(
        "steps.html",
        lanes=lanes.overview(settings),
        # A URL's path and query can hold a secret.
        hosts={d.step: urlsplit(d.url).hostname for d in settings.destinations.values()},
        running=Counter(name for name, _ in steps.running()),
        failing=failing,
        roles=Counter(process.role for process in processes.alive(now)),
    )


@blueprint.post("")
@requires("operator")
def change() -> ResponseReturnValue:
    paused = "pause" in request.form
    known = {lane.name for lane in lanes.overview(current_settings())}
    step = lanes.set_paused(request.form["pause" if paused else "resume"], paused, actor(), known)
    name = "Every step" if step == "*" else step
    flash(
        f"{name} is paused. Events wait, and use up no retries."
        if paused
        else f"{name} is resumed."
    )
    return redirect(url_for(".index"), 303)
