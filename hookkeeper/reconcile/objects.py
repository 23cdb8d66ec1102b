"""Finds the objects that differ from our records. `repairs` confirms them before they count.

The window's objects are listed. Records that no list showed are then fetched one by one,
unless there are so many that listing further back is cheaper.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from hookkeeper import clock
from hookkeeper.iterables import batched
from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis.contract import Facts
from hookkeeper.providers.apis.errors import ApiError
from hookkeeper.providers.paths import ABSENT, dig
from hookkeeper.providers.sameness import changed
from hookkeeper.reconcile.fetching import Fetching, Suspect, wanted
from hookkeeper.reconcile.findings import facts_at_provider, facts_of, is_blank
from hookkeeper.reconcile.scratch import Brief, Sighting
from hookkeeper.reconcile.totals import Totals
from hookkeeper.reconcile.work import Stage, Work, advance
from hookkeeper.store import holdings, records, runs
from hookkeeper.store.holdings import Listed
from hookkeeper.store.records import RecordKey, RecordState
from hookkeeper.store.runs import NewSlip
from hookkeeper.store.tables.reconciliation import Part
from hookkeeper.text import as_key

_FEW = 50


def suspects_topic(type: str) -> str:
    return f"suspect:{type}"


def compare(work: Work, part: Part) -> None:
    for _ in _compare_pages(work, part, part.since, part.until):
        pass


def compare_older(work: Work, part: Part) -> None:
    """List before the window until that has cost more than fetching the rest would."""
    type, account = part.subject, part.account
    _require_lists(work, type)
    if type not in work.unlisted:
        unseen = _unseen(work, type, part.since)
        work.unlisted[type] = Counter(record.account for batch in unseen for record in batch)
    unlisted = work.unlisted[type]
    remaining = sum(unlisted.values()) if work.accounts == [None] else unlisted.get(account, 0)
    if remaining > _FEW:
        pages = _compare_pages(work, part, work.api.object_horizon(), work.since)
        for number, with_records in enumerate(pages, 1):
            remaining -= with_records
            if number >= remaining:
                break
    with work.saving():
        part.done = True


def _compare_pages(work: Work, part: Part, since: float, until: float) -> Iterator[int]:
    """Yield, for each page, how many of its objects have a record."""
    type, totals = part.subject, Totals(part.totals)
    tables = [table for table in work.source.reconcile.tables if table.object == type]
    columns = {name for table in tables for name in work.scope.columns.get(table.label, ())}
    pages = work.api.list_objects(type, part.account, since, until, part.cursor)
    fetched_at = clock.now()
    for page in pages:
        work.listed_at = clock.now()
        states = {as_key(state.id): state for state in page.items}
        fresh = work.scratch.unseen(type, list(states))
        ours = _records(work, type, list(fresh)) if type in work.scope.objects else None
        slips: list[NewSlip] = []
        sightings: list[Sighting] = []
        for id, state in states.items():
            facts = facts_at_provider(work.api, state)
            if id not in fresh or facts is None or (facts.created_at or 0) >= work.until:
                continue
            in_window = (facts.created_at or 0) >= work.since
            if not in_window and id not in (ours or ()):
                continue
            brief = brief_of(state, facts, columns) if tables and in_window else None
            sightings.append((id, brief))
            if ours is not None:
                suspect = Suspect(state, fetched_at, in_window)
                slips += _screen(work, suspect, facts, ours.get(id), totals)
        slips += work.saw(type, sightings)
        with work.saving():
            runs.leave(slips)
            advance(part, page.cursor, len(sightings))
            part.totals = totals.stored()
        yield len(ours or ())
        fetched_at = clock.now()


def brief_of(state: Snapshot, facts: Facts, columns: set[str]) -> Brief:
    values = {}
    for name in sorted(columns):  # A stored difference is compared as text.
        value = facts.fields[name] if name in facts.fields else dig(state.data, name, ABSENT)
        if value is not ABSENT:
            values[name] = value.get("id", value) if isinstance(value, dict) else value
    return Brief(values, facts.amount, facts.currency, state.account, state.status)


def _screen(
    work: Work, suspect: Suspect, theirs: Facts | None, record: RecordState | None, totals: Totals
) -> list[NewSlip]:
    """Count an object that agrees with its record. Return a slip for one that may not."""
    state = suspect.state
    if record is None and not work.scope.would_announce(work.api, state.type, state.data or {}):
        return []
    if record and is_blank(record) and record.status == state.status:
        return []
    ours = facts_of(work.api, record)
    if theirs is None or ours is None or changed(theirs.fields, ours.fields):
        return [work.slip(suspects_topic(state.type), suspect)]
    if suspect.in_window:
        totals.add(state.type, theirs, ours)
    return []


def sweep(work: Work, part: Part) -> None:
    """Ask by id for each record that no list showed: an absence from a list proves nothing."""
    type, totals, horizon = part.subject, Totals(part.totals), work.api.object_horizon()
    _require_lists(work, type)
    fetching = Fetching(work.api)
    unseen = (r for batch in _unseen(work, type, part.since) for r in batch)
    for batch in batched(unseen, 25):
        slips: list[NewSlip] = []
        fetched: list[Sighting] = []
        for record in _records(work, type, [listed.object_id for listed in batch]).values():
            ours = facts_of(work.api, record)
            if ours is None or not horizon <= (ours.created_at or horizon) < work.until:
                continue
            fetched_at = clock.now()
            if state := fetching.fetch(wanted(record)):
                suspect = Suspect(state, fetched_at, (ours.created_at or 0) >= work.since)
                slips += _screen(work, suspect, facts_at_provider(work.api, state), record, totals)
                fetched.append((record.object_id, None))
        with work.saving():
            runs.leave(slips + work.saw(type, fetched))
            part.listed, part.totals = part.listed + len(fetched), totals.stored()
    work.finish(part, fetching)


def _require_lists(work: Work, type: str) -> None:
    if runs.has_problem(work.run_id, Stage.OBJECTS, type):
        raise ApiError("Its list was incomplete.")


def _unseen(work: Work, type: str, since: float) -> Iterator[list[Listed]]:
    for batch in holdings.records(work.source.name, type, since):
        unseen = work.scratch.unseen(type, [record.object_id for record in batch])
        yield [record for record in batch if record.object_id in unseen]


def _records(work: Work, type: str, ids: Sequence[str]) -> dict[str, RecordState]:
    found = records.read(RecordKey(work.source.name, as_key(type), id) for id in ids)
    return {key.object_id: record for key, record in found.items()}
