"""What the sections of the configuration share."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, hide_input_in_errors=True, allow_inf_nan=False
    )

    def __repr_args__(self) -> list[tuple[str, object]]:
        """Show no values, since many are secrets."""
        return []


def _web_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL that starts with https:// or http://")
    return url


def _name(name: str) -> str:
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum() and len(name) < 65):
        raise ValueError("a name is up to 64 letters, digits, hyphens and underscores")
    return name


Name = Annotated[str, AfterValidator(_name)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
Seconds = Annotated[float, Field(gt=0)]
Filled = Annotated[str, Field(min_length=1)]
