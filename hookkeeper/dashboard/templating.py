"""What every template can use."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode
from zlib import crc32

from flask import Flask, current_app, request, url_for
from htmx_flask import Htmx

from hookkeeper import clock, masking
from hookkeeper.dashboard import tree, veil, wording
from hookkeeper.dashboard.zones import iso, local, utc, viewer_zone
from hookkeeper.money import format_money
from hookkeeper.operations import payloads
from hookkeeper.store import effects


class Place(NamedTuple):
    title: str
    path: str
    icon: str
    role: str = "viewer"


NAVIGATION = {
    "": [
        Place("Overview", "/", "overview"),
        Place("Events", "/events", "events"),
        Place("Dead letters", "/dead-letters", "dead"),
        Place("Reconciliation", "/reconciliation", "scales"),
        Place("Records", "/records", "records"),
        Place("Ledger", "/ledger", "ledger"),
    ],
    "Operate": [
        Place("Sources", "/sources", "sources"),
        Place("Rejections", "/rejections", "rejected"),
        Place("Steps", "/steps", "steps"),
        Place("Bulk actions", "/bulk", "bulk"),
        Place("Alerts", "/alerts", "bell"),
    ],
    "Govern": [
        Place("Audit", "/audit", "audit"),
        Place("Users", "/users", "users", "admin"),
        Place("API tokens", "/tokens", "key", "admin"),
    ],
}


def install(app: Flask) -> None:
    Htmx(app)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(
        ago=wording.ago,
        duration=wording.duration,
        local=local,
        mask=masking.mask_text,
        money=format_money,
        number=wording.number,
        plural=wording.plural,
        typed=veil.typed,
        utc=utc,
        iso=iso,
        children=tree.children,
        literal=tree.literal,
        effect_notes=effects.read_notes,
    )
    app.jinja_env.globals.update(
        ACTIONS=wording.ACTIONS,
        NAVIGATION=NAVIGATION,
        STATES=wording.STATES,
        asset=asset,
        happening=wording.happening,
        is_large=payloads.is_large,
        now=clock.now,
        this_year=lambda: local(clock.now()).year,
        url_with=url_with,
        viewer_zone=viewer_zone,
    )


def url_with(path: str | None = None, **changes: Any) -> str:
    """Return this page's URL with some of its query changed, back on the first page."""
    query = request.args.to_dict() | {"cursor": None} | changes
    kept = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return request.script_root + (path or request.path) + (f"?{kept}" if kept else "")


def asset(name: str) -> str:
    """The URL changes with the content, so browsers may keep the file."""
    return url_for("static", filename=name, v=_checksum(Path(str(current_app.static_folder), name)))


@cache
def _checksum(file: Path) -> str:
    return f"{crc32(file.read_bytes()):x}"
