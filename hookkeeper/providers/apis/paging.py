"""Walks a list in any paging style. It ends only when the provider says that the list does."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urljoin, urlsplit

import msgspec

from hookkeeper.providers.apis.client import Answer, Call, Client, describe
from hookkeeper.providers.apis.errors import ApiError
from hookkeeper.providers.apis.options import Listing
from hookkeeper.providers.apis.values import as_text, placed
from hookkeeper.providers.paths import dig
from hookkeeper.providers.times import read_time, write_time

# httpx loses a link that has a semicolon in its URL, or `=` in a title, or several relations.
_LINK = re.compile(r'<([^>]*)>((?:"[^"]*"|[^<"])*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*("[^"]*"|[^\s;,]*)')


@dataclass(frozen=True, slots=True)
class RawPage:
    items: list[dict[str, Any]]
    cursor: str | None
    """Resumes after this page, in any process. None on the last page."""
    started_at: float


def first_call(
    listing: Listing,
    start: float | None = None,
    end: float | None = None,
    headers: Mapping[str, str] | None = None,
) -> Call:
    """Bounds are widened to whole seconds, so the caller drops what falls outside them."""
    if listing.method == "POST":
        call = Call(listing.path, method="POST", json=listing.params, headers=headers or {})
    else:
        call = Call(listing.path, listing.params, headers=headers or {})
    if listing.since_param and start:
        # One second more, since a provider's lower bound may be exclusive.
        since = write_time(math.floor(start) - 1, listing.time_format)
        call = _with(call, listing.since_param, since)
    if listing.until_param and end:
        call = _with(call, listing.until_param, write_time(math.ceil(end), listing.time_format))
    return call


def walk(client: Client, listing: Listing, first: Call, cursor: str | None) -> Iterator[RawPage]:
    token, count = msgspec.json.decode(cursor) if cursor else (None, 0)
    if token is None and listing.paging.style == "page":
        token = listing.paging.first_page
    seen: set[int] = set()
    for _ in range(listing.paging.max_pages):
        answer = client.send(first if token is None else _continued(client, listing, first, token))
        items = _items(listing, answer)
        count += len(items)
        token = _next_token(listing, answer, items, token, count)
        ends = items[:1] + items[-1:]
        marks = {hash(msgspec.json.encode(mark)) for mark in (token, ends) if mark}
        if marks & seen:
            raise ApiError(f"{describe(answer)} with a page or a cursor that it gave before.")
        seen |= marks
        cursor = None if token is None else msgspec.json.encode([token, count]).decode()
        yield RawPage(items, cursor, answer.started_at)
        if cursor is None:
            return
    raise ApiError(f"{listing.path} has more than {listing.paging.max_pages} pages.")


def identified(listing: Listing, item: dict[str, Any]) -> tuple[str, float]:
    """Return an item's id and time. Skipping an item without them would hide it."""
    id = as_text(dig(item, listing.id))
    created_at = read_time(dig(item, listing.created))
    if id is None or created_at is None:
        lacking = f"an id at `{listing.id}`" if id is None else f"a time at `{listing.created}`"
        raise ApiError(f"An item of {listing.path} lacks {lacking}.")
    return id, created_at


def _with(call: Call, name: str, value: Any) -> Call:
    if call.json is not None:
        return replace(call, json=placed(call.json, name, value))
    return replace(call, params={**call.params, name: value})


def _continued(client: Client, listing: Listing, first: Call, token: Any) -> Call:
    if listing.paging.style not in ("next_url", "link_header"):
        return _with(first, listing.paging.param or "", token)
    try:
        link = urlsplit(urljoin(str(client.base).rstrip("/") + first.url, str(token)))
    except ValueError:
        raise ApiError("The provider gave a link that is not a URL.") from None
    if listing.paging.rehost:
        link = link._replace(scheme=client.base.scheme, netloc=client.base.netloc.decode())
    return replace(first, url=link.geturl(), params={})


def _items(listing: Listing, answer: Answer) -> list[dict[str, Any]]:
    if dig(answer.data, listing.error):
        raise ApiError(f"{describe(answer)} with an error at `{listing.error}`.")
    items = dig(answer.data, listing.items)
    if items is None and listing.empty_omits_items and isinstance(answer.data, dict):
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ApiError(f"{describe(answer)} without a list of items at `{listing.items}`.")
    return items


def _next_token(
    listing: Listing, answer: Answer, items: list[dict[str, Any]], token: Any, count: int
) -> Any:
    paging = listing.paging
    more = _says_more(listing, answer, token, count)
    if more is False or (more is None and len(items) < (paging.full_page or 0)):
        return None
    following: Any = None
    if paging.style == "link_header":
        following = _next_link(answer)
    elif paging.style in ("cursor", "next_url"):
        header = answer.response.headers.get(paging.next_header or "")
        following = header or dig(answer.data, paging.next) or None
    elif items and paging.style == "last_id":
        following = as_text(dig(items[-1], listing.id))
        more = True
    elif items and paging.style != "single":
        following = token + 1 if paging.style == "page" else count
    if more and following is None:
        raise ApiError(f"{describe(answer)} that there is more, but with no way to reach it.")
    return following


def _next_link(answer: Answer) -> str | None:
    header = answer.response.headers.get("link", "")
    links: list[tuple[str, str]] = _LINK.findall(header)
    if header and not links:
        raise ApiError(f"{describe(answer)} with a Link header that cannot be read.")
    for url, parameters in links:
        relations = dict(_LINK_PARAMETER.findall(parameters.lower())).get("rel", "")
        if "next" in relations.strip("\"'").split():
            return url.strip()
    return None


def _says_more(listing: Listing, answer: Answer, token: Any, count: int) -> bool | None:
    paging = listing.paging
    path = paging.has_more or paging.total or paging.total_pages
    if path is None:
        return None
    value = dig(answer.data, path)
    if type(value) is not (bool if paging.has_more else int):
        raise ApiError(f"{describe(answer)} without saying at `{path}` whether there is more.")
    if paging.has_more:
        return bool(value)
    return bool((count if paging.total else token - paging.first_page + 1) < value)
