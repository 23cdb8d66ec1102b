"""A run as people read it, for the pages, the API and the command alike."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from hookkeeper.reconcile import requests
from hookkeeper.reconcile.differences import iso
from hookkeeper.reconcile.scope import Scope
from hookkeeper.reconcile.totals import Total, Totals
from hookkeeper.reconcile.work import Stage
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


def _located(part: Part) -> str:
    return f"{part.problem} (account {part.account})" if part.account else str(part.problem)
