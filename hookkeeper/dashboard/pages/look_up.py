"""What the provider has, for a search that found nothing here."""

from flask import Blueprint, abort, render_template

from hookkeeper.dashboard import forms, provider_links
from hookkeeper.dashboard.access import requires
from hookkeeper.errors import UserError
from hookkeeper.operations.look_up import at_provider
from hookkeeper.settings import current_settings

blueprint = Blueprint("look_up", __name__)


@blueprint.get("/look-up")
@requires("viewer")
def show() -> str:
    name, text = forms.filters("source", "q").values()
    source = current_settings().sources.get(name)
    if source is None or not text:
        abort(404, "Search for an id or an email first. If nothing is found, you can look it up.")
    found, problem = None, None
    try:
        found = at_provider(source, text)
    except UserError as error:
        problem = error
    return render_template(
        "look_up.html",
        source=source,
        text=text,
        found=found,
        problem=problem,
        page_of=provider_links.page_of,
    )
