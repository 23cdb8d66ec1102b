"""A run as people read it, for the pages, the API and the command alike."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from hookkeeper import clock
from hookkeeper.masking import mask_field, mask_text
from hookkeeper.reconcile import requests
from hookkeeper.reconcile.findings import (
    MISSED_EVENT,
    MISSING_AT_PROVIDER,
    MISSING_LOCALLY,
    Sides,
)
from hookkeeper.reconcile.scope import Scope
from hookkeeper.reconcile.totals import Total, Totals
from hookkeeper.reconcile.work import Stage
from hookkeeper.settings import current_settings
from hookkeeper.store import diffs, runs, tasks
from hookkeeper.store.diffs import EVENTS, RECORDS, TABLE
from hookkeeper.store.tables.reconciliation import Diff, Part, Run

_TITLES = {
    Stage.EVENTS: "List {}",
    Stage.BACKFILL: "Backfill missed {}",
    Stage.OBJECTS: "List {} objects",
    Stage.OLDER: "List older {} objects",
    Stage.SWEEP: "Fetch {} records that no list showed",
    Stage.REPAIR: "Confirm and repair {} records",
    Stage.TABLE: "Compare the table {}",
}


@dataclass
class Step:
    """The parts of one stage and subject, over all accounts."""

    title: str
    count: int
    done: bool
    problem: str | None


class Report:
    def __init__(self, run: Run) -> None:
        self.run, self.scope = run, Scope.of(run)
        self.running = requests.is_running(run)
        self.where = diffs.of_runs(run.source, run.id, run.id)

    @cached_property
    def parts(self) -> list[Part]:
        return runs.parts(self.run.id)

    @cached_property
    def steps(self) -> list[Step]:
        groups: defaultdict[tuple[int, str], list[Part]] = defaultdict(list)
        for part in self.parts:
            groups[part.stage, part.subject].append(part)
        return [
            Step(
                _TITLES[Stage(stage)].format(subject),
                sum(part.listed for part in parts),
                all(part.done and not part.problem for part in parts),
                next((_located(part) for part in parts if part.problem), None),
            )
            for (stage, subject), parts in groups.items()
        ]

    @property
    def current_step(self) -> str:
        if not self.parts:
            task = runs.task_of(self.run)
            return "Waiting for a worker" if task and task.state == tasks.WAITING else "Starting"
        return next((s.title for s in self.steps if not (s.done or s.problem)), "Finishing")

    @property
    def progress(self) -> tuple[int, int]:
        return sum(part.done for part in self.parts), len(self.parts) or 1

    @property
    def checked(self) -> int:
        return sum(part.listed for part in self.parts if part.stage != Stage.BACKFILL)

    @property
    def gaps(self) -> list[str]:
        """What it could not check, and why."""
        gaps = [*self.run.gaps, *(f"{s.title}: {s.problem}" for s in self.steps if s.problem)]
        if self.running or self.run.status == runs.COMPLETE:
            return gaps
        task = runs.task_of(self.run)
        stop = self.run.problem or (task and task.error)
        if stop and not any(stop in gap for gap in gaps):
            gaps.append(f"The run stopped. {stop}")
        if left := [step.title for step in self.steps if not (step.done or step.problem)]:
            later = f", nor the {len(left) - 1} steps after it" if len(left) > 2 else ""
            named = left[0] if later else "; ".join(left)
            gaps.append(f"Not finished: {named}{later}.")
        return gaps or ["The run was interrupted."]

    @property
    def notes(self) -> list[str]:
        if deferred := sum(part.deferred for part in self.parts):
            left = f"Left to the next run, because they were still changing: {deferred:,}."
            return [*self.run.notes, left]
        return self.run.notes

    @property
    def resumes_at(self) -> float | None:
        task = runs.task_of(self.run)
        return task.due_at if task and not self.running else None

    @cached_property
    def totals(self) -> dict[tuple[str, str], list[Total]]:
        """By what the provider was compared against, and the table's name."""
        stored: defaultdict[tuple[str, str], list[Any]] = defaultdict(list)
        for part in self.parts:
            against = {Stage.EVENTS: EVENTS, Stage.TABLE: TABLE}.get(Stage(part.stage), RECORDS)
            stored[against, part.subject if against == TABLE else ""] += part.totals
        return {key: Totals(rows).rows() for key, rows in stored.items() if rows}

    @cached_property
    def open_count(self) -> int:
        return diffs.count(self.where, diffs.IS_OPEN)

    @cached_property
    def in_question(self) -> dict[str, int]:
        return diffs.amounts(self.where, diffs.IS_OPEN)

    @property
    def file_name(self) -> str:
        return f"reconciliation-{self.run.source}-{self.run.day}-run-{self.run.id}"

    def each_diff(self) -> Iterator[Diff]:
        return (diff for batch in diffs.walk(self.where) for diff in batch)

    def as_json(self) -> dict[str, Any]:
        run = self.run
        return {
            "id": run.id,
            "source": run.source,
            "day": run.day,
            "status": run.status,
            "running": self.running,
            "started_by": run.actor,
            "started_at": iso(run.started_at),
            "finished_at": iso(run.finished_at),
            "window": {
                "from": iso(run.since),
                "objects_from": iso(run.objects_since),
                "to": iso(run.until),
            },
            "scope": {
                "basis": self.scope.basis,
                "events": list(self.scope.types),
                "objects": self.scope.objects,
                "tables": list(self.scope.columns),
            },
            "steps": msgspec.to_builtins(self.steps),
            "not_checked": self.gaps,
            "notes": self.notes,
            "totals": [
                {"against": against, "table": table or None, **msgspec.to_builtins(total)}
                for (against, table), totals in self.totals.items()
                for total in totals
            ],
            "open": self.open_count,
            "in_question": self.in_question,
        }


def state_of(diff: Diff) -> str:
    if diff.accepted_at is not None and diff.closed_at in (None, diff.accepted_at):
        return "accepted"
    if diff.closed_at is None:
        return "open"
    return "repaired" if diff.repaired else "gone"


def explain(diff: Diff) -> str:
    """Say what was found and what has been done about it."""
    is_open = state_of(diff) in ("open", "accepted")
    if diff.kind == MISSED_EVENT:
        if not diff.repaired:
            return "This event never reached us, and the provider no longer has its payload."
        then = "has not finished" if diff.closed_at is None else "has finished"
        return f"This event never reached us. It was backfilled, and {then}."
    ours = "our record" if diff.against == RECORDS else f"the table {diff.place}"
    found = {
        MISSING_LOCALLY: f"The provider has this {diff.type}, and "
        + ("we had no record of it." if diff.against == RECORDS else f"{ours} has no row for it."),
        MISSING_AT_PROVIDER: f"The provider confirms that it does not have this {diff.type}.",
    }.get(diff.kind) or (
        f"The provider and {ours} differ in {', '.join(Sides.read(diff.sides).changed)}."
    )
    if diff.against == TABLE:
        return found
    if not diff.repaired:
        return f"{found} The record claims to be newer, so it was left alone."
    unhandled = " No event brought this, so no handler ran for it." if is_open else ""
    return f"{found} The record was repaired.{unhandled}"


def masked_sides(diff: Diff) -> Sides:
    sides, extra = Sides.read(diff.sides), current_settings().dashboard.mask
    for values in (sides.provider or {}, sides.local or {}):
        for name in values:
            values[name] = mask_field(name, values[name], extra)
    return sides


def diff_as_json(diff: Diff) -> dict[str, Any]:
    sides = masked_sides(diff)
    return {
        "kind": diff.kind,
        "id": mask_text(diff.subject_id) if "@" in diff.subject_id else diff.subject_id,
        "against": diff.against,
        "number": diff.id,
        "source": diff.source,
        "type": diff.type,
        "table": diff.place if diff.against == TABLE else None,
        "state": state_of(diff),
        "repaired": diff.repaired,
        "explanation": explain(diff),
        "provider": sides.provider,
        "local": sides.local,
        "changed": sides.changed,
        "amount": diff.amount,
        "currency": diff.currency,
        "account": diff.account,
        "event": diff.event_pk,
        "assignee": diff.assignee,
        "first_seen": iso(diff.first_seen_at),
        "last_seen": iso(diff.last_seen_at),
        "closed_at": iso(diff.closed_at),
    }


def iso(moment: float | None) -> str | None:
    return None if moment is None else clock.as_datetime(moment).isoformat(timespec="seconds")


def _located(part: Part) -> str:
    return f"{part.problem} (account {part.account})" if part.account else str(part.problem)
