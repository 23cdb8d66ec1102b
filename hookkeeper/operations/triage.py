"""Failure groups: who owns each, what is known about it, and trying a fix."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from hookkeeper.alerts.work import owner_of
from hookkeeper.errors import UserError
from hookkeeper.iterables import batched
from hookkeeper.operations import bulk, superseded
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.operations.events import act
from hookkeeper.settings import Settings, current_settings
from hookkeeper.store import audit, browsing, causes, events, vitals
from hookkeeper.store.database import take_turns, transaction
from hookkeeper.store.groups import Choice, counts
from hookkeeper.store.states import DEAD, MANUAL, RETRYING
from hookkeeper.store.tables.desk import BulkRun, Cause
from hookkeeper.text import clean

FAILING = (DEAD, RETRYING)
STATES = {"open": "reopen", "acknowledged": "acknowledge", "resolved": "resolve"}
"""Each state of a group, most urgent first, with the audit log's word for moving to it."""
_QUIET_SECONDS = 600
_BATCH = 500


@dataclass
class FailureGroup:
    cause: Cause
    states: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)

    @property
    def count(self) -> int:
        return self.states.total()

    @property
    def owner(self) -> str:
        """Its own, or else that of the source that it affects most."""
        settings = current_settings()
        defaults = (owner_of(source, settings) for source, _ in self.sources.most_common())
        return self.cause.owner or next(filter(None, defaults), settings.alerts.owner)


def groups(also: Iterable[str] = ()) -> list[FailureGroup]:
    """Return the groups that have failing events and those named, the most urgent first."""
    found = _groups(Choice(state=FAILING), also)
    return sorted(found, key=lambda g: (list(STATES).index(g.cause.state), -g.count, g.cause.id))


def find(cause_id: str) -> FailureGroup | None:
    return next(iter(_groups(Choice(state=FAILING, cause=[cause_id]), [cause_id])), None)


def _groups(choice: Choice, also: Iterable[str]) -> Iterable[FailureGroup]:
    failing = counts(choice, "cause", "state", "source")
    named = causes.named([*also, *(id for id, _, _ in failing)])
    found = {id: FailureGroup(cause) for id, cause in named.items()}
    for (id, state, source), count in failing.items():
        if id in found:
            found[id].states[state] += count
            found[id].sources[source] += count
    return found.values()


def events_of(cause_id: str) -> EventFilter:
    return EventFilter(states=FAILING, cause=cause_id)


def audit_target(cause_id: str) -> str:
    return f"group:{cause_id}"


def set_state(cause_id: str, state: str, actor: str) -> None:
    if state not in STATES:
        raise UserError(f"A group's state is one of: {', '.join(STATES)}.")
    with transaction():
        causes.change(cause_id, state=state)
        audit.record(actor, STATES[state], audit_target(cause_id))
    if state != "open" and cause_id != MANUAL:
        _show_what_it_hides(cause_id)


def _show_what_it_hides(cause_id: str) -> None:
    for batch in batched(causes.events_with_others(cause_id), _BATCH):
        with transaction():
            locked = events.lock(batch).values()
            events.follow_steps(
                {e.id: e for e in locked if e.cause == cause_id and e.state in FAILING}
            )


def resolve_emptied(_settings: Settings, now: float) -> None:
    """The chore. Left acknowledged, a group would stay silent if its failure came back."""
    if quiet := causes.acknowledged(last_seen_before=now - _QUIET_SECONDS):
        in_use = {group.cause for group in vitals.failing()}
        for cause_id in sorted(quiet - in_use):
            set_state(cause_id, "resolved", "scheduler")


def assign(cause_id: str, owner: str, actor: str) -> None:
    """A blank gives the group back to its source's owner."""
    with transaction():
        causes.change(cause_id, owner=clean(owner.strip()) or None)
        audit.record(actor, "assign", audit_target(cause_id), clean(owner.strip()))


def add_note(cause_id: str, text: str, actor: str) -> None:
    if not 0 < len(text.strip()) <= audit.DETAIL_LENGTH:
        raise UserError(f"Write a note of up to {audit.DETAIL_LENGTH:,} characters.")
    with transaction():
        audit.record(actor, "note", audit_target(cause_id), text.strip())


def try_one(cause_id: str, actor: str, audit_mark: int | None = None) -> BulkRun:
    """Replay one event that nothing has superseded, and return the preview of the rest."""
    rows = events_of(cause_id).page(200).rows
    likely = (row for row in reversed(rows) if not superseded.at_a_glance(row))
    if not (trial := next((row for row in likely if not superseded.among([row])), None)):
        why = "Newer events have superseded its latest ones" if rows else "Nothing in it is failing"
        raise UserError(f"No event of this group was tried. {why}.")
    with transaction():
        take_turns(target := audit_target(cause_id))
        latest = browsing.audit(1, None, target=target, action="try-one").rows
        if audit_mark is not None and latest and latest[0].id > audit_mark:
            raise UserError("An event of this group has just been tried. See how that went first.")
        if refusal := act("replay", [trial.id], actor).get(trial.id):
            raise UserError(f"No event of this group was tried. {refusal}")
        audit.record(actor, "try-one", target, trial.event_id)
    return bulk.prepare("replay", events_of(cause_id), actor, trial_pk=trial.id)
