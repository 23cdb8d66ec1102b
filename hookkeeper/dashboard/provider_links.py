"""Links into providers' own dashboards."""

from typing import TYPE_CHECKING

from flask import current_app

from hookkeeper.providers import apis
from hookkeeper.settings import current_settings

if TYPE_CHECKING:
    from hookkeeper.providers.apis import Api


def page_of(source: str, type: str, id: str, account: str | None = None) -> str | None:
    api = _api(source)
    return api.dashboard_url(type, id, account) if api else None


def searches_for(text: str, source: str = "") -> dict[str, str]:
    """Return, by source, a page that looks for an id or an email."""
    names = [name for name in current_settings().sources if source in ("", name)]
    return {name: url for name in names if (url := page_of(name, "", text))}


def _api(name: str) -> "Api | None":
    """It makes no request, so it gets no real key."""
    known: dict[str, Api | None] = current_app.extensions.setdefault("provider_links", {})
    if name not in known and (source := current_settings().sources.get(name)):
        try:
            known[name] = apis.connect(
                source.provider, source.sender, "none", source.api_base, source.api
            )
        except ValueError:  # This provider has no API that Hookkeeper knows.
            known[name] = None
    return known.get(name)
