"""Sends events to destinations, many at a time, from one event loop."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from threading import Event

import aiohttp

from hookkeeper import clock
from hookkeeper.jobs.loop import pause_after, survive
from hookkeeper.jobs.worker import worker_id
from hookkeeper.processing import throttle
from hookkeeper.processing.context import Workplace
from hookkeeper.processing.forwarding import forward
from hookkeeper.processing.outcomes import Outcome
from hookkeeper.processing.settling import finish
from hookkeeper.store import events, lanes, records, steps
from hookkeeper.store.database import transaction
from hookkeeper.store.events import Changing, Stored
from hookkeeper.store.lanes import LaneState
from hookkeeper.store.records import RecordKey, RecordState
from hookkeeper.store.steps import Claim

_Cargo = tuple[Claim, Stored, RecordState | None]


@dataclass
class _Flight:
    outcome: Outcome
    task: asyncio.Task[None]


class Forwarder:
    def __init__(self, place: Workplace) -> None:
        self._place, self._settings = place, place.registry.settings
        self._destinations = {d.step: d for d in self._settings.destinations.values()}
        self._id = worker_id()
        self._flights: list[_Flight] = []
        self._renewed = time.monotonic()

    async def run(self, stopping: Event, *, until_idle: bool = False) -> int:
        """Return how many attempts were made. Those under way are finished before it stops."""
        attempts, last_worked = 0, time.monotonic()
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "Hookkeeper", "Accept-Encoding": "identity"},
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        ) as session:
            while self._flights or not stopping.is_set():
                try:
                    started = await self._round(session, claiming=not stopping.is_set())
                except Exception as error:
                    survive(error)
                    await asyncio.sleep(0.5)
                    if stopping.is_set() or until_idle:
                        raise
                    continue
                if started:
                    attempts, last_worked = attempts + started, time.monotonic()
                elif until_idle and not self._flights:
                    break
                await self._wait(pause_after(time.monotonic() - last_worked))
        return attempts

    async def _wait(self, seconds: float) -> None:
        if self._flights:
            tasks = [flight.task for flight in self._flights]
            await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(seconds)

    async def _round(self, session: aiohttp.ClientSession, *, claiming: bool) -> int:
        """The database is called from a thread, so that a slow commit times no request out."""
        landed = {flight.task: flight.outcome for flight in self._flights if flight.task.done()}
        flying = [flight for flight in self._flights if flight.task not in landed]
        claimed = await asyncio.to_thread(
            self._exchange, list(landed.values()), [f.outcome.claim for f in flying], claiming
        )
        self._flights = flying
        for claim, stored, record in claimed:
            outcome, destination = Outcome(claim), self._destinations[claim.name]
            attempt = forward(session, self._place, destination, stored, record, outcome)
            self._flights.append(_Flight(outcome, asyncio.create_task(attempt)))
        return len(claimed)

    def _exchange(self, landed: list[Outcome], flying: list[Claim], claiming: bool) -> list[_Cargo]:
        """Settle what has landed and claim its replacements, in one commit."""
        self._renew(flying)
        names = self._wanting(landed, flying) if claiming else set()
        if not (landed or names):
            return []
        with transaction(pipelined=True), Changing() as changing:
            lanes.take_turn()
            before, now = lanes.states(), clock.now()
            running = Counter(name for name, _worker in steps.running())
            running.subtract(outcome.claim.name for outcome in landed)
            after, chosen = {}, {}
            for name in names | {outcome.claim.name for outcome in landed}:
                destination, own = (
                    self._destinations[name],
                    [o for o in landed if o.claim.name == name],
                )
                lane = throttle.after_attempts(destination, before[name], own, now)
                allowed = throttle.allowance(destination, lane, running[name], now) * claiming
                chosen[name] = _choose(lane, allowed, now)
                after[name] = throttle.after_claiming(destination, lane, len(chosen[name]), now)
            # All in one statement, which keeps to the order in which everyone locks events.
            changing.lock(chain((o.claim.event_pk for o in landed), *chosen.values()))
            finish(landed, changing, self._settings)
            claims, until = [], now + self._settings.lease_seconds
            for name, lane in after.items():
                claims += steps.claim(changing, name, chosen[name], self._id, until)
                if lane != before[name]:
                    lanes.save(lane)
            return _load(claims)

    def _wanting(self, landed: list[Outcome], flying: list[Claim]) -> set[str]:
        """Return the destinations that could take more. Looking needs no lock."""
        now, mine = clock.now(), Counter(claim.name for claim in flying)
        freed = {outcome.claim.name for outcome in landed}
        others = {n for n, d in self._destinations.items() if mine[n] < d.concurrency} - freed
        return freed | {n for n in others and others & lanes.due(now) if steps.due(n, now, 1)}

    def _renew(self, claims: list[Claim]) -> None:
        started, lease = time.monotonic(), self._settings.lease_seconds
        if started - self._renewed > lease / 3:
            if claims:
                with transaction():
                    steps.renew(claims, clock.now() + lease)
            self._renewed = started


def _load(claims: list[Claim]) -> list[_Cargo]:
    stored = events.load(claim.event_pk for claim in claims)
    keys = {
        pk: RecordKey(event.source, event.object_type or "", event.object_id or "")
        for pk, event in stored.items()
    }
    known = records.read(keys.values())
    return [(c, stored[c.event_pk], known.get(keys[c.event_pk])) for c in claims]


def _choose(lane: LaneState, allowed: int, now: float) -> list[int]:
    if allowed and lane.open_until and lane.failures % 2 == 0:
        # Every other probe is a new event, in case the old ones are what the destination rejects.
        return sorted(step.event_pk for step in steps.due(lane.name, now, 100, newest=True))[-1:]
    oldest_per_object: dict[int, int] = {}
    for step in steps.due(lane.name, now, allowed) if allowed else ():
        oldest_per_object.setdefault(step.mutex, step.event_pk)
    return list(oldest_per_object.values())
