"""Turns a filter into a fixed set of events, with a breakdown to show before anything is done."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import tzinfo
from typing import Any, cast

from hookkeeper import clock
from hookkeeper.errors import Conflict, UserError
from hookkeeper.operations import superseded
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.operations.events import APPLIES_TO, Action
from hookkeeper.settings import current_settings
from hookkeeper.store import audit, bulk, event_lists, tasks
from hookkeeper.store.database import transaction
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.states import MANUAL
from hookkeeper.store.tables.desk import BulkRun
from hookkeeper.store.tasks import RunningTask
from hookkeeper.text import clean

BATCH = 500
_BYTES_AT_ONCE = 4_000_000
"""Finding the superseded reads payloads, so heavier sets are left to a worker."""
_Reader = Callable[[str], tuple[Sequence[EventRow], str | None]]


def prepare(
    action: Action,
    events: EventFilter,
    actor: str,
    *,
    again: bool = False,
    zone: tzinfo | None = None,
    trial_pk: int | None = None,
    wait: bool = False,
) -> BulkRun:
    """Change no event. Unless told to `wait`, leave a large set counting in the background."""
    if again and action != "replay":
        raise UserError("Only a replay can be done again.")
    events.search  # noqa: B018 - a search that cannot be understood must leave no run behind
    scope = clean(events.describe(zone or current_settings().timezone), 1000)
    run = BulkRun(action=action, again=again, scope=scope, actor=actor, trial_pk=trial_pk)
    return _begin(run, {"filter": asdict(events)}, wait=wait)


def prepare_undo(discard: BulkRun, actor: str) -> BulkRun:
    if discard.action != "discard" or discard.finished_at is None or discard.tidied:
        raise Conflict("Only a recent discard that has ended can be undone as a whole.")
    scope = f"Events discarded by bulk action {discard.id}"
    run = BulkRun(action="undo-discard", again=False, scope=scope, actor=actor)
    return _begin(run, {"acted_on_by": discard.id}, wait=False)


def run(task: RunningTask) -> None:
    arguments, cursor = task.arguments, task.checkpoint.get("cursor", task.arguments["cursor"])
    run = bulk.find(arguments["run"])
    if run is None or run.state != bulk.COUNTING:
        return
    read = _reader(run.selection)
    while cursor is not None:
        cursor = _freeze(run.id, *read(cursor), arguments["last_pk"], task)


def _begin(run: BulkRun, selection: dict[str, Any], *, wait: bool) -> BulkRun:
    with transaction():
        run.state, run.created_at, run.audit_mark = bulk.COUNTING, clock.now(), audit.mark()
        run.selection = selection
        bulk.add(run)
    read, last_pk = _reader(selection), event_lists.last_id()
    rows, further = read("")
    is_light = sum(row.size for row in rows) <= _BYTES_AT_ONCE
    cursor = _freeze(run.id, rows, further, last_pk) if is_light else ""
    while cursor is not None and wait:
        cursor = _freeze(run.id, *read(cursor), last_pk)
    if cursor is not None:
        arguments = {"run": run.id, "cursor": cursor, "last_pk": last_pk}
        with transaction():
            run.task_id = tasks.submit("bulk", arguments)
    return run


def _reader(selection: dict[str, Any]) -> _Reader:
    if "filter" in selection:
        events = EventFilter(**selection["filter"])
        return lambda cursor: events.page(BATCH, cursor)[:2]

    def read(cursor: str) -> tuple[Sequence[EventRow], str | None]:
        pks = bulk.acted_on(selection["acted_on_by"], int(cursor or 0), BATCH)
        return list(event_lists.rows(pks).values()), str(pks[-1]) if len(pks) == BATCH else None

    return read


def _freeze(
    run_id: int,
    rows: Sequence[EventRow],
    cursor: str | None,
    last_pk: int,
    task: RunningTask | None = None,
) -> str | None:
    """Return where to go on, or None if it is over."""
    overtaken = superseded.among(rows)
    with transaction():
        run = bulk.find(run_id, lock=True)
        if run is None or run.state != bulk.COUNTING:
            return None
        rows = [row for row in rows if row.id <= last_pk and row.id != run.trial_pk]
        left_out = _left_out(run, rows)
        kept = (row for row in rows if row.id not in left_out)
        new = bulk.freeze([bulk.Item(run_id, r.id, r.state, r.id in overtaken) for r in kept])
        run.total += len(new)
        run.superseded += len(new & overtaken)
        run.breakdown = _added(
            run.breakdown,
            states=[row.state for row in rows if row.id in new],
            sources=[row.source for row in rows if row.id in new],
            types=[row.type for row in rows if row.id in new],
            left_out=list(left_out.values()),
        )
        if not cursor:
            run.state, run.selection = bulk.READY, {}
        if task:
            task.save({"cursor": cursor})
    return cursor


def _left_out(run: BulkRun, rows: Sequence[EventRow]) -> dict[int, str]:
    """Say what each is. Closing one failure's events must not stop their other steps unseen."""
    states = APPLIES_TO[cast(Action, run.action)]
    found = {row.id: row.state for row in rows if row.state not in states}
    cause = run.selection.get("filter", {}).get("cause")
    if cause and cause != MANUAL and run.action in ("discard", "dead-letter"):
        owing = bulk.with_other_steps_owed([row.id for row in rows], cause)
        return dict.fromkeys(owing, "with another unfinished step") | found
    return found


def _added(breakdown: dict[str, Any], **values: list[str]) -> dict[str, Any]:
    return {
        name: dict((Counter(breakdown.get(name, {})) + Counter(more)).most_common())
        for name, more in values.items()
    }
