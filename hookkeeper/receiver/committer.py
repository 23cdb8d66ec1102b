"""Lets the deliveries that arrive during one commit share the next."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from flask import Flask
from sqlalchemy.exc import DBAPIError, OperationalError

from hookkeeper import logs
from hookkeeper.receiver.gate import gate_of
from hookkeeper.store.database import LOCK_WAIT_SECONDS
from hookkeeper.store.inbox import Arrival

_BUSY, _ENOUGH = 4, 256
_GATHER_SECONDS = 0.004


class Committer:
    def __init__(self, app: Flask) -> None:
        self._gate = gate_of(app)
        # The thread keeps one context, and so one connection, for as long as it lives.
        self._thread = ThreadPoolExecutor(1, "commit", app.app_context().push)
        self._waiting: list[tuple[list[Arrival], asyncio.Future[bool]]] = []
        self._task: asyncio.Task[None] | None = None
        self._expected, self._gathered = 0, asyncio.Event()

    def store(self, arrivals: list[Arrival]) -> asyncio.Future[bool]:
        """The future says whether all of them are on disk."""
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((arrivals, stored))
        if len(self._waiting) == self._expected:
            self._gathered.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())
        return stored

    async def _run(self) -> None:
        while self._waiting:
            await self._gather()
            waiting, self._waiting = self._waiting, []
            deliveries = [arrivals for arrivals, _ in waiting]
            commit = asyncio.wrap_future(self._thread.submit(self._commit, deliveries))
            try:
                # If a commit that we gave up on goes through, the sender's retry is a duplicate.
                async with asyncio.timeout(LOCK_WAIT_SECONDS + 3):
                    verdicts = await commit
            except TimeoutError:
                verdicts = [False] * len(waiting)
            for (_, stored), verdict in zip(waiting, verdicts, strict=True):
                if not stored.cancelled():
                    stored.set_result(verdict)
            self._expected = min(len(waiting) + len(self._waiting), _ENOUGH)

    async def _gather(self) -> None:
        """When busy, wait a moment for as many deliveries as were just under way at once.

        A commit costs as much as a dozen deliveries do, however few it holds.
        """
        if self._expected >= _BUSY and len(self._waiting) < self._expected:
            self._gathered.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_GATHER_SECONDS):
                    await self._gathered.wait()

    def _commit(self, deliveries: list[list[Arrival]], *, is_retry: bool = False) -> list[bool]:
        try:
            self._gate.commit([arrival for arrivals in deliveries for arrival in arrivals])
        except Exception as error:
            if isinstance(error, DBAPIError) and error.connection_invalidated and not is_retry:
                return self._commit(deliveries, is_retry=True)  # The server may be back by now.
            logs.log.error("deliveries were not stored", **logs.blame(error))
            if isinstance(error, OperationalError) or len(deliveries) < 2:
                return [False] * len(deliveries)
            # One row that the database refuses must not fail those that share its commit.
            return [self._commit([arrivals])[0] for arrivals in deliveries]
        return [True] * len(deliveries)
