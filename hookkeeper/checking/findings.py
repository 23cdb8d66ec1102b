"""The result of one check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import httpx
from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

from hookkeeper.errors import UserError, cause_of
from hookkeeper.providers import apis


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str

    def __str__(self) -> str:
        return f"{self.verdict:<5} {self.subject}: {self.detail}"


def attempt(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding("ok", subject, check())
    except (UserError, apis.ApiError, RedisError, SQLAlchemyError, OSError) as error:
        return Finding("FAIL", subject, cause_of(error))
    except httpx.HTTPError as error:
        return Finding("FAIL", subject, f"It cannot be reached: {type(error).__name__}.")
