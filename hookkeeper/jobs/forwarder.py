"""Sends events to destinations, many at a time, from one event loop."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from threading import Event

import aiohttp

from hookkeeper import clock
from hookkeeper.jobs.loop import pause_after, survive
from hookkeeper.jobs.worker import worker_id
from hookkeeper.processing import throttle
from hookkeeper.processing.context import Workplace
from hookkeeper.processing.forwarding import forward
from hookkeeper.processing.outcomes import Outcome
from hookkeeper.processing.settling import settle
from hookkeeper.settings import Destination
from hookkeeper.store import events, lanes, records, steps
from hookkeeper.store.database import transaction
from hookkeeper.store.events import Stored
from hookkeeper.store.lanes import LaneState
from hookkeeper.store.records import RecordKey, RecordState
from hookkeeper.store.steps import Claim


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
        if landed := [flight for flight in self._flights if flight.task.done()]:
            await asyncio.to_thread(self._settle, [flight.outcome for flight in landed])
            settled = {flight.task for flight in landed}
            self._flights = [flight for flight in self._flights if flight.task not in settled]
        if time.monotonic() - self._renewed > self._settings.lease_seconds / 3:
            await asyncio.to_thread(self._renew, [flight.outcome.claim for flight in self._flights])
        claimed = await asyncio.to_thread(self._claim) if claiming else []
        for claim, stored, record in claimed:
            outcome, destination = Outcome(claim), self._destinations[claim.name]
            attempt = forward(session, self._place, destination, stored, record, outcome)
            self._flights.append(_Flight(outcome, asyncio.create_task(attempt)))
        return len(claimed)

    def _settle(self, outcomes: list[Outcome]) -> None:
        outcomes.sort(key=lambda outcome: outcome.claim.name)
        with transaction():
            lanes.take_turn()
            for name, group in groupby(outcomes, lambda outcome: outcome.claim.name):
                lane, destination = lanes.states()[name], self._destinations[name]
                after = throttle.after_attempts(destination, lane, list(group), clock.now())
                if after != lane:
                    lanes.save(after)
            settle(outcomes, self._settings)

    def _renew(self, claims: list[Claim]) -> None:
        started = time.monotonic()
        if claims:
            with transaction():
                steps.renew(claims, clock.now() + self._settings.lease_seconds)
        self._renewed = started

    def _claim(self) -> list[tuple[Claim, Stored, RecordState | None]]:
        mine = Counter(flight.outcome.claim.name for flight in self._flights)
        claims = []
        for name in lanes.due(clock.now()) & self._destinations.keys():
            destination = self._destinations[name]
            if mine[name] < destination.concurrency and steps.due(name, clock.now(), 1):
                claims += self._claim_for(destination)
        stored = events.load(claim.event_pk for claim in claims)
        keys = {
            pk: RecordKey(event.source, event.object_type or "", event.object_id or "")
            for pk, event in stored.items()
        }
        known = records.read(keys.values())
        return [(c, stored[c.event_pk], known.get(keys[c.event_pk])) for c in claims]

    def _claim_for(self, destination: Destination) -> list[Claim]:
        name = destination.step
        with transaction(), events.Changing() as changing:
            lanes.take_turn()
            now, lane = clock.now(), lanes.states()[name]
            running = sum(step == name for step, _worker in steps.running())
            allowed = throttle.allowance(destination, lane, running, now)
            chosen = _choose(lane, allowed, now)
            claims = steps.claim(
                changing, name, chosen, self._id, now + self._settings.lease_seconds
            )
            if (
                claims
                and (after := throttle.after_claiming(destination, lane, len(claims), now)) != lane
            ):
                lanes.save(after)
        return claims


def _choose(lane: LaneState, allowed: int, now: float) -> list[int]:
    if allowed and lane.open_until and lane.failures % 2 == 0:
        # Every other probe is a new event, in case the old ones are what the destination rejects.
        return sorted(step.event_pk for step in steps.due(lane.name, now, 100, newest=True))[-1:]
    oldest_per_object: dict[int, int] = {}
    for step in steps.due(lane.name, now, allowed):
        oldest_per_object.setdefault(step.mutex, step.event_pk)
    return list(oldest_per_object.values())
