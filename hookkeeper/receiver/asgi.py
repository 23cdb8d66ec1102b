"""What gunicorn serves: deliveries on the event loop, and all else by Flask in threads.

Flask's own request handling would cost a delivery several times all the rest of its work.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from a2wsgi import WSGIMiddleware
from flask import Flask

from hookkeeper import clock, logs
from hookkeeper.processing.deliveries import Delivery, as_sent
from hookkeeper.providers import Provider, Refusal, Reply
from hookkeeper.receiver import connections
from hookkeeper.receiver.allowance import Allowance
from hookkeeper.receiver.committer import Committer
from hookkeeper.receiver.gate import (
    CUT_SHORT,
    NOT_STORED,
    UNKNOWN_SOURCE,
    check_size,
    gate_of,
    refuse,
)
from hookkeeper.settings import Settings, Source
from hookkeeper.store.inbox import Arrival

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_LARGE_BODY = 256 * 1024
"""Past this, hashing a body on the event loop would hold up the other deliveries."""
_MOST_FETCHES = 256
_BAD_QUERY = Reply(400, b"The query string is not ASCII.\n")


class Front:
    def __init__(self, app: Flask) -> None:
        self._app, self._gate = app, gate_of(app)
        self._settings: Settings = app.config["SETTINGS"]
        self._flask: Any = WSGIMiddleware(app, workers=8)  # type: ignore[arg-type]
        self._committer = Committer(app)
        self._large, self._fetching = ThreadPoolExecutor(1, "large"), ThreadPoolExecutor(1, "fetch")
        self._fetches = 0
        self._may_fetch = {
            name
            for name, source in self._settings.sources.items()
            if type(source.sender).must_fetch is not Provider.must_fetch
        }
        self._prompt_refusals = Allowance(per_second=500, burst=2000)
        self._recording: asyncio.Task[None] | None = None
        connections.crowd.limit_to(self._settings.receiver)
        for source in self._settings.sources.values():
            for warning in source.warnings:
                logs.log.warning(warning, source=source.name)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        path: str = scope["path"]
        if not path.startswith("/hooks/"):
            await self._pass_to_flask(scope, receive, send)
            return
        source = self._settings.sources.get(path[len("/hooks/") :].removesuffix("/"))
        await _send(await self._deliver(source, scope, receive) if source else UNKNOWN_SOURCE, send)

    async def _deliver(self, source: Source, scope: Message, receive: Receive) -> Reply:
        query, headers = scope["query_string"], _headers(scope["headers"])
        target = (scope["raw_path"] + (query and b"?" + query)).decode("latin-1")
        peer = scope["client"][0] if scope["client"] else ""
        delivery = Delivery(scope["method"], scope["scheme"], target, headers, peer)
        try:
            check_size(source.max_body_bytes, int(headers.get("content-length", 0)))
            delivery.body = body = await _body(source.max_body_bytes, scope, receive)
            now = clock.now()
            if len(body) > _LARGE_BODY or source.name in self._may_fetch:
                reply, arrivals = await self._judge_aside(source, delivery, now)
            else:
                reply, arrivals = self._gate.judge(source, delivery, now)
        except Refusal as refusal:
            return await self._refuse(source, delivery, refusal)
        return reply if not arrivals or await self._committer.store(arrivals) else NOT_STORED

    async def _judge_aside(
        self, source: Source, delivery: Delivery, now: float
    ) -> tuple[Reply, list[Arrival]]:
        """Fetches queue apart, so requests that name made-up certificates delay only each other."""
        run, work = asyncio.get_running_loop().run_in_executor, (source, delivery, now)
        if not source.sender.must_fetch(as_sent(self._settings, source, delivery)):
            if len(delivery.body or b"") > _LARGE_BODY:
                return await run(self._large, self._gate.judge, *work)
            return self._gate.judge(*work)
        if self._fetches >= _MOST_FETCHES:
            raise Refusal("certificate", "Too many requests are waiting for a certificate.", 503)
        self._fetches += 1
        try:
            return await run(self._fetching, self._gate.judge, *work)
        finally:
            self._fetches -= 1

    async def _refuse(self, source: Source, delivery: Delivery, refusal: Refusal) -> Reply:
        self._gate.refusals.note(source, delivery, refusal, clock.now())
        if self._recording is None or self._recording.done():
            self._recording = asyncio.create_task(self._record_refusals())
        # A flood waits for its answers, which leaves the processor to authentic deliveries.
        if not self._prompt_refusals.take() and len(delivery.body or b"") <= connections.SMALL:
            await asyncio.sleep(0.2)
        return refuse(refusal)

    async def _record_refusals(self) -> None:
        def write() -> None:
            with self._app.app_context():
                self._gate.refusals.write()

        while self._gate.refusals.has_work:
            await asyncio.to_thread(write)
            await asyncio.sleep(0.25)

    async def _pass_to_flask(self, scope: Message, receive: Receive, send: Send) -> None:
        """The body is read here, so that a stalled upload holds none of Flask's few threads."""
        if not scope["query_string"].isascii():
            await _send(_BAD_QUERY, send)
            return
        limit = self._app.config["MAX_CONTENT_LENGTH"]
        try:
            body = await _body(limit, scope, receive)
        except Refusal as refusal:
            if refusal.gate != "size":
                await _send(refuse(refusal), send)
                return
            body = bytes(limit + 1)  # Flask words the refusal, as a page or as JSON.
        framing = (b"content-length", b"transfer-encoding")
        headers = [pair for pair in scope["headers"] if pair[0] not in framing]
        headers.append((b"content-length", b"%d" % len(body)))
        unread = [{"type": "http.request", "body": body, "more_body": False}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._flask({**scope, "headers": headers}, replay, send)


def _headers(pairs: list[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in pairs:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def _body(limit: int, scope: Message, receive: Receive) -> bytes:
    message = await receive()
    body = message.get("body", b"")
    if message.get("more_body"):
        body = bytearray(body)  # A list of one-byte chunks would take many times their size.
        while message.get("more_body") and len(body) <= limit:
            body += (message := await receive()).get("body", b"")
    check_size(limit, len(body))
    if message["type"] == "http.disconnect":
        raise scope.get(connections.REFUSAL) or Refusal("upload", CUT_SHORT, 400)
    return bytes(body)


async def _send(reply: Reply, send: Send) -> None:
    headers = [(name.encode(), value.encode()) for name, value in reply.headers]
    headers.append((b"content-type", reply.content_type.encode()))
    if reply.status != 204:
        headers.append((b"content-length", b"%d" % len(reply.body)))
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body})
