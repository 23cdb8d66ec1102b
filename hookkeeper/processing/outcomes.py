"""How an attempt ended."""

import traceback
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from hookkeeper import logs
from hookkeeper.errors import PermanentError
from hookkeeper.store.effects import EffectNote
from hookkeeper.store.steps import Claim
from hookkeeper.text import clean


@dataclass(slots=True)
class Failure:
    error_class: str
    message: str
    traceback: str | None = None
    place: str = ""
    permanent: bool = False
    personal: Collection[str] = ()
    """The event's personal data, which the message may quote and its group must not."""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        report = traceback.TracebackException.from_exception(error)
        trace = clean("".join(report.format())[-20_000:], 20_000)
        permanent = isinstance(error, PermanentError)
        return cls(type(error).__name__, str(report), trace, logs.blame(error)["place"], permanent)


@dataclass(slots=True)
class Outcome:
    claim: Claim
    started_at: float = 0
    duration: float | None = None
    verdict: Literal["succeeded", "skipped", "failed", "interrupted"] | None = None
    """None if the step did not get to run, or has to wait: it goes back as it was."""
    failure: Failure | None = None
    crashed: bool = False
    """Whether it cost a worker its life."""
    uses_retry: bool = True
    wait: float = 0
    """The least time before the next attempt."""
    status: int | None = None
    reply: str | None = None
    effects: list[EffectNote] = field(default_factory=list)

    def fail(self, failure: Failure) -> None:
        self.verdict, self.failure = "failed", failure
