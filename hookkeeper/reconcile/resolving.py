"""Closes differences once they are gone, and rechecks one on request."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.processing.event import Event
from hookkeeper.processing.registry import Declarations, Registry
from hookkeeper.providers.apis.contract import Api
from hookkeeper.providers.apis.errors import ApiError, Unconfirmed
from hookkeeper.providers.sameness import changed
from hookkeeper.reconcile import application, findings, repairs, tables
from hookkeeper.reconcile.accounts import Search
from hookkeeper.reconcile.application import TableError
from hookkeeper.reconcile.fetching import Fetching, Suspect, wanted
from hookkeeper.reconcile.findings import Sides
from hookkeeper.reconcile.scope import Scope
from hookkeeper.reconcile.scratch import Held
from hookkeeper.reconcile.work import Work, api_of
from hookkeeper.settings import Source, current_settings
from hookkeeper.store import audit, diffs, events, holdings, records, runs
from hookkeeper.store.database import transaction
from hookkeeper.store.diffs import EVENTS, RECORDS, TABLE, Finding
from hookkeeper.store.records import RecordKey
from hookkeeper.store.states import DONE, RECORDED
from hookkeeper.store.tables.reconciliation import Diff, Run

_CHORE_SECONDS = 120
"""The scheduler comes by at least once in this time."""


def close_finished_events(source: str | None = None) -> None:
    """Writes only if there is something to close, so a page may call it."""
    for finished in diffs.id_batches(diffs.with_event_finished(source)):
        with transaction():
            diffs.close_ids(finished, clock.now())


def close_passing(source: Source, now: float) -> None:
    """Close the new differences whose object turns out to have been changing.

    Its event was in neither the provider's list nor our own when the run looked. Had it been,
    the object would have been left to the next run, as it is now.
    """
    settle = source.reconcile.settle_seconds
    for batch in diffs.walk(diffs.of_objects_since(source.name, now - settle - _CHORE_SECONDS)):
        since = min(diff.first_seen_at for diff in batch) - settle
        changes = defaultdict(list)
        for event in holdings.events_about(source.name, [d.subject_id for d in batch], since):
            if event.created_at and event.state in (DONE, RECORDED):
                changes[event.object_id].append(event.created_at)
        _close(
            source,
            [
                diff.id
                for diff in batch
                if any(0 <= diff.first_seen_at - at <= settle for at in changes[diff.subject_id])
            ],
        )


def close_what_is_gone(work: Work) -> None:
    """Look at the open differences that no stage of the run came across."""
    source, api = work.source, work.api
    for batch in diffs.walk(diffs.live(source.name, against=EVENTS, repaired=False)):
        _close(source, _redelivered(source, batch))
    for batch in diffs.walk(diffs.live(source.name, against=RECORDS, repaired=True)):
        while uncovered := _close(source, _brought_by_events(source, api, batch)):
            batch = list(filter(None, map(diffs.get, uncovered)))
    unrepaired = diffs.live(source.name, against=RECORDS, repaired=False)
    for batch in diffs.walk(unrepaired, diffs.not_seen_by(work.run_id)):
        for diff in batch:
            with suppress(Unconfirmed):  # It stays open, and the run goes on.
                _close(source, [] if _differences(source, api, diff) else [diff.id])


def carry_open(run: Run) -> None:
    """What still waits for a person or a handler belongs in this run's report too."""
    waiting = diffs.live(run.source, repaired=True, accepted_at=None)
    for ids in diffs.id_batches(waiting, diffs.not_seen_by(run.id)):
        with transaction():
            diffs.carry(ids, run.id, clock.now())


def recheck(diff: Diff, actor: str) -> None:
    source = current_settings().sources.get(diff.source)
    if source is None or diff.closed_at is not None:
        raise UserError("This difference is closed." if source else "Its source is gone.")
    try:
        with api_of(source) as api:
            api.endpoint_version = _scope_of(diff).api_version
            _RECHECKS[diff.against](source, api, diff)
    except (ApiError, TableError) as error:
        raise UserError(f"It could not be rechecked. {error}") from None
    with transaction():
        outcome = "It is still there." if diff.closed_at is None else "It is gone."
        diffs.remark(diff.id, clock.now(), actor, "recheck", outcome)
        audit.record(actor, "recheck-diff", f"diff {diff.id}", outcome)


def _recheck_event(source: Source, api: Api, diff: Diff) -> None:
    _close(source, [] if diff.repaired else _redelivered(source, [diff]))
    close_finished_events(source.name)


def _recheck_record(source: Source, api: Api, diff: Diff) -> None:
    if diff.repaired:  # The record is right already. What it lacks is its event.
        _close(source, _brought_by_events(source, api, [diff]))
        return
    if not (found := _differences(source, api, diff)):
        _close(source, [diff.id])
        return
    orders = Registry(current_settings(), Declarations()).orders
    with transaction():
        _note(diff, repairs.repair(source.name, api, _scope_of(diff), orders, found))


def _recheck_row(source: Source, api: Api, diff: Diff) -> None:
    table = next((table for table in source.reconcile.tables if table.label == diff.place), None)
    if table is None:
        raise TableError("The table is no longer configured.")
    folder, id = current_settings().path.parent, diff.subject_id
    rows = [row for batch in application.rows(table, folder) for row in batch if row.id == id]
    pair, fetching = (
        tables.Pair(id, None, Held(rows[0], len(rows)) if rows else None),
        Fetching(api),
    )
    search = Search(source.name, api, _scope_of(diff), fetching)
    row = table.object, id, rows[0].created_at if rows else None
    state = search.ask(*row, diff.account) if diff.account else search.find(*row)
    fetching.finish()
    if state is None:
        raise ApiError("The provider does not say whether it has this object.")
    columns = set(rows[0].values if rows else Sides.read(diff.sides).provider or ())
    pair, _ = tables.refreshed(api, pair, state, columns)
    if finding := findings.of_row(api, table, *pair):
        _note(diff, [finding])
    else:
        _close(source, [diff.id])


_RECHECKS = {EVENTS: _recheck_event, RECORDS: _recheck_record, TABLE: _recheck_row}


def _scope_of(diff: Diff) -> Scope:
    run = runs.get(diff.last_run_id)
    return Scope.of(run) if run else Scope()


def _differences(source: Source, api: Api, diff: Diff) -> list[repairs.Confirmed]:
    key, fetched_at = RecordKey(source.name, diff.place, diff.subject_id), clock.now()
    if (record := records.read([key]).get(key)) is None:
        return []
    state = api.fetch(wanted(record))
    finding = findings.of_record(api, state, record)
    return [(Suspect(state, fetched_at, False), record, finding)] if finding else []


def _redelivered(source: Source, missed: Sequence[Diff]) -> list[int]:
    held = holdings.events(source.name, [diff.subject_id for diff in missed])
    return [diff.id for diff in missed if diff.subject_id in held]


def _brought_by_events(source: Source, api: Api, repaired: Sequence[Diff]) -> list[int]:
    """Return the repairs whose own event has come after all, and been handled."""
    waiting = {(diff.place, diff.subject_id): diff for diff in repaired}
    since = min(diff.first_seen_at for diff in repaired)
    brought = []
    for row in holdings.events_about(source.name, [id for _, id in waiting], since):
        diff = waiting.get((row.object_type or "", row.object_id or ""))
        if diff and row.state in (DONE, RECORDED) and row.received_at >= diff.first_seen_at:
            stored = events.load([row.id]).get(row.id)
            if stored and stored.body and _tells_of(api, Event(stored, current_settings()), diff):
                brought.append(diff.id)
    return brought


def _tells_of(api: Api, event: Event, diff: Diff) -> bool:
    state, theirs = event.snapshot, Sides.read(diff.sides).provider
    if state is None or theirs is None:
        return bool(state and state.deleted)
    if not theirs:  # Its values were erased, so no event can be matched with it.
        return False
    announcing = api.announces(state.type, theirs)
    if announcing and event.type.removeprefix("v1.") not in announcing:
        return False
    told = api.facts(state.type, state.data or {}).fields
    return not any(name.endswith("status") for name in changed(theirs, told))


def _note(diff: Diff, found: Sequence[Finding]) -> None:
    with transaction():
        findings.report(diff.source, diff.last_run_id, found)


def _close(source: Source, ids: Sequence[int]) -> Sequence[int]:
    """Return the earlier repairs that this opens again."""
    if not ids:
        return ()
    with transaction():
        return diffs.close_and_uncover(source.name, ids, clock.now())
