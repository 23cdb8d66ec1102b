"""What the sections of the configuration share."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

_MALFORMED = "its port must be a number up to 65535, and any password URL-encoded, as in %2F for /"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, hide_input_in_errors=True, allow_inf_nan=False
    )

    def __repr_args__(self) -> list[tuple[str, object]]:
        """Show no values, since many are secrets."""
        return []


def _parts(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 - reading it checks it
    except ValueError:  # Its message could quote a password.
        raise ValueError(_MALFORMED) from None
    return parts


def _web_url(url: str) -> str:
    if (parts := _parts(url)).scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL that starts with https:// or http://")
    return url


def _database_url(url: str) -> str:
    """The rest of such a password would be taken for the host, which errors name."""
    if re.match(r"[^/]*//[^:/]*:[^@]*@(?![^@?]*\?\w+=).*@", url):  # An option may have one.
        raise ValueError("write an @ in its password as %40")
    return url


def _redis_url(url: str) -> str:
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("must look like redis://HOST:6379/0")
    if (parts := _parts(url)).scheme != "unix" and url.count("@") != parts.netloc.count("@"):
        raise ValueError(_MALFORMED)
    return url


def matching(pattern: str, otherwise: str) -> AfterValidator:
    """Like `Field(pattern=...)`, with a message for people."""

    def check(text: str) -> str:
        if not re.search(pattern, text):
            raise ValueError(otherwise)
        return text

    return AfterValidator(check)


def _moment(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value)
    if not (isinstance(value, datetime) and value.tzinfo):
        raise ValueError("must be a time with its zone, such as 2027-01-04T16:00:00Z")
    return value


Name = Annotated[
    str,
    matching(r"(?a)^[\w-]{1,64}\Z", "a name is up to 64 letters, digits, hyphens and underscores"),
]
Moment = Annotated[datetime, BeforeValidator(_moment)]
MomentOrNever = Annotated[
    datetime | Literal["never"], BeforeValidator(lambda v: v if v == "never" else _moment(v))
]
WebUrl = Annotated[str, AfterValidator(_web_url)]
DatabaseUrl = Annotated[str, AfterValidator(_database_url)]
RedisUrl = Annotated[str, AfterValidator(_redis_url)]
Seconds = Annotated[float, Field(gt=0)]
Filled = Annotated[str, Field(min_length=1)]
