"""`[destinations.NAME]`"""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hookkeeper.providers import Provider
from hookkeeper.settings.section import Filled, Name, Seconds, Section, WebUrl
from hookkeeper.settings.source import build_provider


class Destination(Section):
    name: Name
    url: WebUrl
    secret: Filled
    sources: Annotated[list[str], Field(min_length=1)]
    events: Annotated[list[str], Field(min_length=1)] = Field(default=["*"])
    sign_as: str = "standard-webhooks"
    sign_options: dict[str, Any] = Field(default_factory=dict)
    skip_stale: bool = False
    timeout_seconds: Seconds = 15
    concurrency: Annotated[int, Field(gt=0, le=1000)] = 20
    rate_per_second: PositiveFloat | None = None
    breaker_failures: PositiveInt = 10
    breaker_seconds: Seconds = 30

    @property
    def step(self) -> str:
        return f"destination:{self.name}"

    @cached_property
    def signer(self) -> Provider:
        return build_provider(self.sign_as, [self.secret], self.sign_options, "live")

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            self.signer  # noqa: B018 - building it checks the secret's form
        except ValueError as error:
            message = str(error).replace("secrets:", "secret:").replace("provider:", "sign_as:")
            raise ValueError(message) from None
        return self
