"""Stores the events that we missed, oldest first, and sees them handled."""

import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

import msgspec

from hookkeeper import clock
from hookkeeper.processing import admission
from hookkeeper.providers.apis.contract import ListedEvent
from hookkeeper.providers.apis.errors import Unconfirmed
from hookkeeper.reconcile import keys
from hookkeeper.reconcile.events import MISSED, paired
from hookkeeper.reconcile.findings import MISSED_EVENT, Sides
from hookkeeper.reconcile.work import Work, pause
from hookkeeper.store import diffs, erasures, inbox, processes, runs
from hookkeeper.store.diffs import EVENTS, Finding
from hookkeeper.store.inbox import Arrival
from hookkeeper.store.states import PENDING, PROCESSING
from hookkeeper.store.tables.reconciliation import Part
from hookkeeper.text import as_key, clean

_BATCH = 50
_STALL_SECONDS = 5

stand_in = ContextVar[Callable[[], None] | None]("stand_in", default=None)
"""Does the work that is due. A command sets it, since it may be the only process there is."""


def backfill(work: Work, part: Part) -> None:
    keys.check_events(work, part)
    while slips := runs.first_slips(work.run_id, MISSED, _BATCH):
        missed = [msgspec.json.decode(body, type=ListedEvent) for _, body in slips]
        still = paired(work.source.name, {as_key(event.event_id): event for event in missed})
        arrivals, findings, erased = [], [], erasures.load()
        for event in [event for event, ours in still if ours is None]:
            arrival = None
            with suppress(Unconfirmed):
                arrival = _admit(work, event)
            if arrival and not erased.mentioned_in(arrival.body, dated=event.created_at):
                arrivals.append(arrival)
            else:
                findings.append(_without_payload(event))
        with work.saving():
            # An original that arrives first takes the key, and then nothing was missed.
            for arrival, pk in zip(arrivals, inbox.store(arrivals), strict=True):
                findings += [_backfilled(arrival, pk)] if pk else []
            work.report(findings)
            runs.remove_slips(id for id, _ in slips)
            part.listed += len(findings)
    _wait_for_workers(work)
    with work.saving():
        part.done = True


def _admit(work: Work, listed: ListedEvent) -> Arrival:
    source, delivery = work.source, work.api.delivery(listed.item)
    payload = admission.parse(source, delivery.body, delivery.headers)
    version = source.sender.identify(payload, delivery.headers, delivery.body).api_version
    expected, hold = work.scope.api_version, None
    acts = source.acts_on(listed.created_at) and work.registry.steps_for(source.name, listed.type)
    if acts and version and expected and version != expected:
        hold = (
            f"The provider lists this event in API version {version}, but the endpoint gets "
            f"{expected}, so its fields may not be where the steps look for them."
        )
    arrival = admission.admit(
        source, delivery.body, delivery.headers, payload, clock.now(), backfilled=True, hold=hold
    )
    if arrival.event.created_at is None:  # `act_from` goes by when it happened.
        arrival.event = arrival.event._replace(created_at=listed.created_at)
    return arrival


def _backfilled(arrival: Arrival, pk: int) -> Finding:
    event = arrival.event
    values = {
        "type": event.type,
        "created": event.created_at,
        "object": event.object_id,
        "amount": event.amount,
        "api_version": event.api_version,
    }
    sides = Sides({name: value for name, value in values.items() if value is not None}, None)
    sides.money = {} if event.amount is None else {"amount": [event.amount, None]}
    return Finding(
        *(EVENTS, "", event.event_id, MISSED_EVENT, event.type),
        *(event.account, event.object_type, event.object_id),
        *(sides.stored(), event.amount, event.currency),
        event_pk=pk,
        repaired=True,
    )


def _without_payload(event: ListedEvent) -> Finding:
    sides = Sides({"type": event.type, "created": event.created_at}, None).stored()
    id, type = as_key(event.event_id), clean(event.type)
    return Finding(EVENTS, "", id, MISSED_EVENT, type, None, None, None, sides, None, None)


def _wait_for_workers(work: Work) -> None:
    """Records are compared next, so let the workers apply the backfills while they get on."""
    waiting = diffs.with_event_in(work.source.name, (PENDING, PROCESSING))
    fewest, since = float("inf"), time.monotonic()
    while count := diffs.count(waiting):
        if progressed := count < fewest:
            fewest, since = count, time.monotonic()
        if any(process.role == "worker" for process in processes.alive(clock.now())):
            if time.monotonic() - since > _STALL_SECONDS:
                return
            pause(work.task, 0.1 + min(count / 2000, 2))
        elif progressed and (work_off := stand_in.get()):
            work_off()
        else:
            return
