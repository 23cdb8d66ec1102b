"""Lists the provider's events, and leaves a slip for each one that we lack."""

from collections import Counter
from collections.abc import Iterator

from hookkeeper.providers.apis.contract import Feed, ListedEvent
from hookkeeper.reconcile.plan import Plan
from hookkeeper.reconcile.scope import Scope
from hookkeeper.reconcile.totals import Totals
from hookkeeper.reconcile.work import Work, advance
from hookkeeper.store import holdings, runs
from hookkeeper.store.holdings import Known
from hookkeeper.store.tables.reconciliation import Part
from hookkeeper.text import as_key, clean

MISSED = "missed"
_EVENT = "#event"


def compare(work: Work, part: Part) -> None:
    feed, since, until = Feed(part.subject, part.account), part.since, part.until
    totals = Totals(part.totals)
    for page in work.api.list_events(feed, since, until, part.cursor):
        events = _expected(work.scope, page.items, since, until)
        fresh = work.scratch.unseen(_EVENT, list(events))
        events = {id: event for id, event in events.items() if id in fresh}
        slips, matched = work.saw(_EVENT, [(id, None) for id in events]), 0
        for event, ours in paired(work.source.name, events):
            totals.add(clean(event.type), event, ours)
            matched += ours is not None
            if ours is None:
                slips.append(work.slip(MISSED, event, rank=-event.created_at))
        with work.saving():
            runs.leave(slips)
            advance(part, page.cursor, len(events))
            part.matched, part.totals = part.matched + matched, totals.stored()


def _expected(
    scope: Scope, listed: list[ListedEvent], since: float, until: float
) -> dict[str, ListedEvent]:
    return {
        as_key(event.event_id): event
        for event in listed
        if since <= event.created_at < until and scope.covers(event.type, event.created_at)
    }


def paired(
    source: str, events: dict[str, ListedEvent]
) -> Iterator[tuple[ListedEvent, Known | None]]:
    aliases = [as_key(event.alias) for event in events.values() if event.alias]
    known = holdings.events(source, [*events, *aliases])
    for id, event in events.items():
        yield event, known.get(id) or known.get(as_key(event.alias or id))


def handlers_before_origin(plan: Plan) -> tuple[int, Counter[str]]:
    """Count the events older than the source that a run would backfill, and their steps."""
    until = min(plan.until, plan.origin or plan.until)
    count, steps = 0, Counter[str]()
    for feed in plan.feeds if plan.since < until else ():
        for page in plan.api.list_events(feed, plan.since, until):
            events = _expected(plan.scope, page.items, plan.since, until)
            for event, ours in paired(plan.source.name, events):
                count += ours is None
                if ours is None and plan.source.acts_on(event.created_at):
                    steps.update(plan.registry.steps_for(plan.source.name, event.type))
    return count, steps
