"""`[sources.NAME]`"""

from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from hookkeeper.providers import Provider, apis, provider_class
from hookkeeper.providers.apis.options import ApiOptions
from hookkeeper.providers.contract import Environment
from hookkeeper.settings.receiver import MIB, Network
from hookkeeper.settings.reconcile import Reconcile
from hookkeeper.settings.section import (
    Filled,
    Moment,
    MomentOrNever,
    Name,
    Section,
    WebUrl,
    matching,
)


class Source(Section):
    """One endpoint of one provider in one environment. Other keys are the provider's options."""

    model_config = ConfigDict(extra="allow")

    name: Name
    provider: str
    secrets: list[str]
    environment: Environment = "live"
    accounts: list[str] = Field(default_factory=list)
    max_body_bytes: PositiveInt = 25 * MIB
    public_url: Annotated[WebUrl, matching(r"^[^?#]*$", "must have no ? or #")] | None = None
    """What the sender calls, without the query, if not /hooks/NAME at the top `public_url`."""
    allowed_ips: list[Network] = Field(default_factory=list)
    rate_per_second: PositiveFloat | None = None
    hold_replays: bool = True
    owner: str | None = None
    act_from: MomentOrNever | None = None
    act_until: Moment | None = None
    renamed_from: Name | None = None
    retention_days: PositiveInt | None = None
    api_key: Filled | None = None
    api_base: WebUrl | None = None
    api: ApiOptions = Field(default_factory=lambda: ApiOptions.model_validate({}))
    reconcile: Reconcile = Field(default_factory=Reconcile)

    @cached_property
    def sender(self) -> Provider:
        return build_provider(self.provider, self.secrets, self.model_extra or {}, self.environment)

    @cached_property
    def warnings(self) -> list[str]:
        return [
            f"The header {name} has an underscore, and proxies such as nginx drop those."
            for name in sorted(self.sender.needed_headers)
            if "_" in name
        ]

    def acts_on(self, created_at: float) -> bool:
        if self.act_from == "never" or (self.act_from and created_at < self.act_from.timestamp()):
            return False
        return self.act_until is None or created_at < self.act_until.timestamp()

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.sender  # noqa: B018 - building it checks the provider, its options and the secrets
        start, end = self.act_from, self.act_until
        if isinstance(start, datetime) and end and end < start:
            raise ValueError("act_until: it is before act_from, so no event would be acted on")
        if self.api_key:
            apis.check(self.provider, self.api)
            self.reconcile.check(self.provider, self.api, self.api_base)
        return self


def build_provider(
    name: str, secrets: list[str], options: dict[str, Any], environment: Environment
) -> Provider:
    try:
        sender = provider_class(name)
    except LookupError as error:
        raise ValueError(f"provider: {error}") from None
    checked = sender.options_type.model_validate(options)
    if not secrets:
        raise ValueError("secrets: there is no usable secret")
    try:
        return sender(secrets, checked, environment)
    except ValueError as error:
        raise ValueError(f"secrets: {error}") from None
