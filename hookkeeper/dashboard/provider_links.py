"""Links into providers' own dashboards."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from flask import current_app

from hookkeeper.providers import apis
from hookkeeper.settings import current_settings

if TYPE_CHECKING:
    from hookkeeper.providers.apis import Api

_MOST_SEARCHES = 3


def page_of(source: str, type: str, id: str, account: str | None = None) -> str | None:
    api = _api(source)
    return api.dashboard_url(type, id, account) if api else None


def searches_for(text: str, sources: Iterable[str]) -> dict[str, str]:
    """Return, for the first few sources that have one, a page that looks for an id or an email."""
    pages = ((name, url) for name in sources if (url := page_of(name, "", text)))
    return dict(islice(pages, _MOST_SEARCHES))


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
