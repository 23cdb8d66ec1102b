"""`[dashboard]`: who may sign in, and what it shows."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from hookkeeper.settings.section import Filled, Section, WebUrl

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "operator", "admin")
"""Each may do all that those before it may."""


class Oidc(Section):
    issuer: WebUrl
    client_id: Filled
    client_secret: Filled
    label: Filled = "single sign-on"
    scopes: list[Filled] = Field(default=["openid", "email", "profile"])
    groups_claim: Filled = "groups"
    viewer_groups: list[Filled] = Field(default_factory=list)
    operator_groups: list[Filled] = Field(default_factory=list)
    admin_groups: list[Filled] = Field(default_factory=list)

    @field_validator("issuer")
    @classmethod
    def _require_tls(cls, issuer: str) -> str:
        url = urlsplit(issuer)
        if url.scheme != "https" and url.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("must start with https://")
        return issuer

    @model_validator(mode="after")
    def _require_a_group(self) -> Self:
        if not (self.viewer_groups or self.operator_groups or self.admin_groups):
            raise ValueError("name a group in viewer_groups, operator_groups or admin_groups")
        return self


class Dashboard(Section):
    banner: Filled | None = None
    """A line above every page, such as "Staging"."""
    mask: list[Filled] = Field(default_factory=list)
    """Payload paths to mask, besides the built-in ones."""
    session_hours: Annotated[float, Field(gt=0, le=24 * 366)] = 12
    oidc: Oidc | None = None
