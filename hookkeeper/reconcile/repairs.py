"""Confirms that an object differs from its record, then repairs the record and keeps both."""

from collections.abc import Mapping, Sequence

import msgspec

from hookkeeper import clock
from hookkeeper.processing import records as merging
from hookkeeper.processing.ordering import Order
from hookkeeper.providers.apis.contract import Api
from hookkeeper.reconcile import findings
from hookkeeper.reconcile.fetching import Fetching, Suspect, wanted
from hookkeeper.reconcile.findings import FIELDS_DIFFER, Sides, facts_at_provider, facts_of
from hookkeeper.reconcile.objects import suspects_topic
from hookkeeper.reconcile.scope import Scope
from hookkeeper.reconcile.totals import Totals
from hookkeeper.reconcile.work import Work
from hookkeeper.store import erasures, records, runs
from hookkeeper.store.diffs import Finding
from hookkeeper.store.records import RecordKey, RecordState
from hookkeeper.store.states import HELD, PENDING, PROCESSING
from hookkeeper.store.tables.reconciliation import Part

_BATCH = 100
Confirmed = tuple[Suspect, RecordState | None, Finding]


def confirm(work: Work, part: Part) -> None:
    api, source, totals = work.api, work.source.name, Totals(part.totals)
    fetching, unanswered = Fetching(api), f"unanswered:{part.subject}"
    with work.saving():
        runs.move_slips(work.run_id, unanswered, suspects_topic(part.subject))
    while slips := runs.first_slips(work.run_id, suspects_topic(part.subject), _BATCH):
        listed = (msgspec.json.decode(body, type=Suspect) for _, body in slips)
        suspects = {merging.key_of(source, suspect.state): suspect for suspect in listed}
        before = records.read(suspects)
        observed_at, failed = _look_again(api, fetching, suspects, before)
        accounts = {key.object_id: suspect.state.account for key, suspect in suspects.items()}
        moving = work.motion.moving(accounts, observed_at, (PENDING, PROCESSING, HELD))
        with work.saving():
            current, confirmed = records.read(suspects, lock=True), []
            for key, suspect in suspects.items():
                theirs, record = facts_at_provider(api, suspect.state), current.get(key)
                recent = theirs and (theirs.updated_at or 0) >= work.motion.settled_at
                differs = findings.of_record(api, suspect.state, record)
                if differs and (key.object_id in moving or recent or record != before.get(key)):
                    part.deferred += 1
                    continue
                if suspect.in_window:
                    totals.add(part.subject, theirs, facts_of(api, record))
                confirmed += [(suspect, record, differs)] if differs else []
            work.report(repair(source, api, work.scope, work.registry.orders, confirmed))
            runs.remove_slips(id for id, _ in slips)
            runs.leave([work.slip(unanswered, suspect) for suspect in failed])
            part.totals = totals.stored()
    work.finish(part, fetching)


def _look_again(
    api: Api,
    fetching: Fetching,
    suspects: dict[RecordKey, Suspect],
    ours: Mapping[RecordKey, RecordState],
) -> tuple[float, list[Suspect]]:
    """A list can be stale, so the provider is asked by id before a record is overwritten.

    An object that this run has seen is not taken for gone: a later run's lists will tell.
    Return the time by which every state was first seen, and the suspects that got no answer.
    """
    observed_at, failed = max(suspect.fetched_at for suspect in suspects.values()), []
    for key, record in ours.items():
        suspect, fetched_at = suspects[key], clock.now()
        if findings.of_record(api, suspect.state, record) is None:
            continue
        was_seen = not (suspect.state.deleted or record.deleted)
        if (state := fetching.fetch(wanted(record), was_seen=was_seen)) is None:
            failed.append(suspects.pop(key))
            continue
        if facts_at_provider(api, state) != facts_at_provider(api, suspect.state):
            observed_at = clock.now()
        if not (was_seen and state.deleted):
            suspect.state, suspect.fetched_at = state, fetched_at
    return observed_at, failed


def repair(
    source: str,
    api: Api,
    scope: Scope,
    orders: Mapping[str, Order],
    confirmed: Sequence[Confirmed],
) -> list[Finding]:
    """Write the provider's states, and return the findings with what became of each."""
    states = fetched_states(source, [(suspect, record) for suspect, record, _ in confirmed])
    merged = merging.apply(states, orders)
    outcomes = []
    for state, (suspect, _, finding) in zip(states, confirmed, strict=True):
        repaired = findings.of_record(api, suspect.state, merged[state.key]) is None
        closed = repaired and not _needs_a_handler(api, scope, suspect, finding)
        outcomes.append(
            finding._replace(repaired=repaired, closed_at=clock.now() if closed else None)
        )
    return outcomes


def fetched_states(
    source: str, fetched: Sequence[tuple[Suspect, RecordState | None]]
) -> list[RecordState]:
    """What was erased, or has passed its retention, is not brought back."""
    erased, states = erasures.load(), []
    for suspect, record in fetched:
        state = merging.state_of(source, suspect.state, fetched_at=suspect.fetched_at)
        state = merging.without_erased(state, record, erased)
        if record and findings.is_blank(record):
            state = state._replace(data=None)
        states.append(state._replace(account=state.account or (record and record.account) or None))
    return states


def _needs_a_handler(api: Api, scope: Scope, suspect: Suspect, finding: Finding) -> bool:
    if finding.kind != FIELDS_DIFFER:
        return True
    state = suspect.state
    if (event := api.implied_by(state.type, state.status)) and scope.expects(event):
        return False  # That event came, or is a difference of its own.
    new_status = any(name.endswith("status") for name in Sides.read(finding.sides).changed)
    return new_status and scope.would_announce(api, state.type, state.data or {})
