"""What gunicorn serves: deliveries on the event loop, and all else by Flask in threads.

Flask's own request handling would cost a delivery several times all the rest of its work.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from a2wsgi import WSGIMiddleware
from flask import Flask

from hookkeeper import clock
from hookkeeper.providers import Refusal, Reply, Request
from hookkeeper.receiver import gate
from hookkeeper.receiver.committer import Committer
from hookkeeper.settings import Settings, Source

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Front:
    def __init__(self, app: Flask) -> None:
        self._settings: Settings = app.config["SETTINGS"]
        self._flask: Any = WSGIMiddleware(app, workers=8)  # type: ignore[arg-type]
        self._committer = Committer(app)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        path: str = scope["path"]
        if not path.startswith("/hooks/"):
            await self._flask(scope, receive, send)
            return
        source = self._settings.sources.get(path[len("/hooks/") :].removesuffix("/"))
        reply = await self._deliver(source, scope, receive) if source else gate.UNKNOWN_SOURCE
        headers = [(name.encode(), value.encode()) for name, value in reply.headers]
        headers.append((b"content-type", reply.content_type.encode()))
        headers.append((b"content-length", b"%d" % len(reply.body)))
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body})

    async def _deliver(self, source: Source, scope: Message, receive: Receive) -> Reply:
        headers = _headers(scope["headers"])
        try:
            gate.check_size(source, int(headers.get("content-length", 0)))
            request = Request(
                scope["method"], self._url(scope, headers), headers, await _body(source, receive)
            )
            reply, arrivals = gate.judge(source, request, clock.now())
        except Refusal as refusal:
            self._committer.count_rejection(source.name)
            return gate.refuse(refusal)
        return reply if not arrivals or await self._committer.store(arrivals) else gate.NOT_STORED

    def _url(self, scope: Message, headers: dict[str, str]) -> str:
        base = self._settings.public_url or f"{scope['scheme']}://{headers.get('host', '')}"
        query = scope["query_string"]
        target: bytes = scope["raw_path"] + (query and b"?" + query)
        return base.rstrip("/") + target.decode("latin-1")


def _headers(pairs: list[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in pairs:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def _body(source: Source, receive: Receive) -> bytes:
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal("upload", "The connection closed before the body was complete.", 400)
        chunks.append(message["body"])
        gate.check_size(source, size := size + len(chunks[-1]))
        if not message["more_body"]:
            return b"".join(chunks)
