"""The shapes in which the API gives reports. Amounts are in ISO 4217 minor units."""

import datetime
from typing import Any, Literal, Self

from pydantic import model_validator

from hookkeeper.dashboard.api.base import Reply, Time
from hookkeeper.dashboard.api.showing import Typed
from hookkeeper.dashboard.veil import typed
from hookkeeper.masking import mask_text
from hookkeeper.reconcile.days import Day
from hookkeeper.reconcile.differences import diff_as_json
from hookkeeper.store import diffs
from hookkeeper.store.tables.reconciliation import Diff


class RunScope(Reply):
    basis: str
    events: list[str]
    objects: list[str]
    tables: list[str]


class RunStep(Reply):
    title: str
    count: int
    done: bool
    problem: str | None


class RunTotal(Reply):
    against: str
    table: str | None
    type: str
    currency: str
    provider_count: int
    provider_amount: int
    local_count: int
    local_amount: int


class RunReply(Reply):
    id: int
    source: str
    day: str
    status: Literal["complete", "partial", "failed"]
    running: bool
    started_by: str
    started_at: str
    finished_at: str | None
    window: dict[str, str | None]
    scope: RunScope
    steps: list[RunStep]
    not_checked: list[str]
    notes: list[str]
    totals: list[RunTotal]
    open: int
    in_question: dict[str, int]


class DiffReply(Reply):
    kind: Literal["missed_event", "missing_locally", "missing_at_provider", "fields_differ"]
    id: str
    against: Literal["events", "records", "table"]
    number: int
    source: str
    type: str
    table: str | None
    state: Literal["open", "accepted", "repaired", "gone"]
    repaired: bool
    explanation: str
    provider: dict[str, Any] | None
    local: dict[str, Any] | None
    changed: list[str]
    amount: int | None
    currency: str | None
    account: str | None
    event: int | None
    assignee: str | None
    first_seen: str
    last_seen: str
    closed_at: str | None


class DiffRemark(Reply):
    at: Time
    actor: str
    action: str
    text: str

    @model_validator(mode="after")
    def _mask_a_persons_words(self) -> Self:
        if self.action not in ("assign", "recheck"):
            self.text = typed(mask_text(self.text)) or ""
        return self


class DiffWithHistory(DiffReply):
    history: list[DiffRemark]

    @classmethod
    def of(cls, diff: Diff) -> Self:
        return cls.model_validate(diff_as_json(diff) | {"history": diffs.remarks([diff.id])})


class DaySignOff(Reply):
    at: Time
    actor: str
    state: str
    note: Typed


class DayReply(Reply):
    source: str
    day: datetime.date
    state: Literal["clean", "repaired", "open", "partial", "not run"]
    runs: list[int]
    unfinished_events: dict[str, int]
    unfinished_amounts: dict[str, int]
    sign_off: DaySignOff | None

    @classmethod
    def of(cls, day: Day) -> Self:
        return cls.model_validate(
            {
                "source": day.source,
                "day": day.date,
                "state": day.state,
                "runs": [run.id for run in day.runs],
                "unfinished_events": day.unfinished,
                "unfinished_amounts": day.unfinished_amounts,
                "sign_off": day.sign_off,
            }
        )


class Review(Reply):
    state: str
    verdict: str
    days: list[DayReply]
