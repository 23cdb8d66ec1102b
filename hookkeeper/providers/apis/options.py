"""A source's `[sources.NAME.api]` table: how to call its provider's API."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from hookkeeper.providers.times import TimeFormat

UrlPath = Annotated[str, Field(pattern=r"^/([^/]|$)")]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Paging(_Table):
    """How a list is continued. Paths point into the reply, as in `meta.next`."""

    style: Literal["single", "page", "offset", "link_header", "next_url", "cursor", "last_id"]
    param: str | None = None
    """The parameter that carries the page number, offset, cursor or id."""
    next: str | None = None
    """The path of the next cursor or URL."""
    next_header: str | None = None
    has_more: str | None = None
    total: str | None = None
    total_pages: str | None = None
    first_page: Literal[0, 1] = 1
    full_page: PositiveInt | None = None
    """Stop at a shorter page. Off by default, because servers cap page sizes silently."""
    rehost: bool = False
    """Follow a link to another host by asking the configured host for its path and query."""
    max_pages: PositiveInt = 200_000

    @model_validator(mode="after")
    def _has_what_its_style_needs(self) -> Self:
        if self.style in ("page", "offset", "cursor", "last_id") and not self.param:
            raise ValueError(f"the style {self.style} needs `param`")
        if self.style in ("cursor", "next_url") and not (self.next or self.next_header):
            raise ValueError(f"the style {self.style} needs `next` or `next_header`")
        if self.total_pages and self.style != "page":
            raise ValueError("`total_pages` is only for the style page")
        return self


class Listing(_Table):
    """One list endpoint. With POST, parameters go in a JSON body and their names are paths."""

    path: UrlPath
    method: Literal["GET", "POST"] = "GET"
    params: dict[str, Any] = {}
    paging: Paging
    items: str = ""
    """The path of the array of items; empty when the reply is the array."""
    empty_omits_items: bool = False
    error: str | None = None
    """The path at which a 200 reply reports a failure."""
    id: str = "id"
    created: str = "created"
    time_format: TimeFormat = "rfc3339"
    since_param: str | None = None
    until_param: str | None = None


class EventListing(Listing):
    payload: str = ""
    """The path, in an item, of what the webhook would have carried."""
    type: str = "type"
    retention_days: PositiveFloat | None = None


class ObjectListing(Listing):
    fetch: Annotated[str, Field(pattern=r"^/[^/].*\{id\}")]
    """The path of one object. An absence cannot be confirmed without it."""
    fetch_item: str = ""
    fields: list[str] = Field(min_length=1)
    status: str | None = "status"
    updated: str | None = None
    amount: str | None = None
    amount_unit: Literal["minor", "major"] = "minor"
    currency: str | None = None
    dashboard_url: Annotated[str, Field(pattern=r"^https://")] | None = None


class Auth(_Table):
    style: Literal["bearer", "basic", "header", "query"] = "bearer"
    name: str | None = None
    """The header or query parameter that carries the key."""
    prefix: str = ""

    @model_validator(mode="after")
    def _names_its_place(self) -> Self:
        if self.style in ("header", "query") and not self.name:
            raise ValueError(f"the style {self.style} needs `name`")
        return self


class ApiOptions(_Table):
    requests_per_second: PositiveFloat | None = None
    """By default a small share of the provider's limit, and no limit on loopback."""
    timeout_seconds: PositiveFloat = 30
    version: str | None = None
    endpoint_id: str | None = None
    """The provider's id of the webhook endpoint, where its URL does not single it out."""

    accounts: list[str] | Literal["all"] = []
    """Stripe: the connected accounts that this source receives events for."""
    hook: str | None = Field(None, pattern=r"^/?((repos/[\w.-]+|orgs)/[\w.-]+/hooks/\d+|app/hook)$")
    """GitHub: `repos/OWNER/NAME/hooks/123`, `orgs/NAME/hooks/123` or `app/hook`."""
    client_id: str | None = None
    """PayPal and GitHub apps: the app whose secret or private key is the source's `api_key`."""

    auth: Auth = Auth()
    headers: dict[str, str] = Field({}, repr=False)
    events: EventListing | None = None
    objects: dict[str, ObjectListing] = {}
