"""A load generator that costs little: requests are built beforehand and written as bytes."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import httptools
import uvloop

CONNECTIONS = 64
REPLY_SECONDS = 60
NO_REPLY = 0


@dataclass(slots=True)
class Reply:
    index: int  # The request's place in the list that was sent.
    status: int
    sent_at: float
    answered_at: float

    @property
    def seconds(self) -> float:
        return self.answered_at - self.sent_at


def post(path: str, body: bytes, headers: dict[str, str]) -> bytes:
    fields = {"Host": "127.0.0.1", "Content-Length": len(body), **headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


def percentile(values: Sequence[float], rank: int) -> float:
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def send(
    port: int,
    requests: Sequence[bytes],
    *,
    connections: int = CONNECTIONS,
    seconds: float = math.inf,
    rate: float | None = None,
) -> list[Reply]:
    """Send to a loopback port until the requests or the seconds run out.

    With no `rate`, each connection sends again as soon as it is answered. With one, requests
    leave on a schedule, and time spent waiting for a free connection counts as latency.
    """
    return uvloop.run(_Load(port, requests).run(connections, seconds, rate))


class _Connection(asyncio.Protocol):
    """Carries one request at a time."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.status: asyncio.Future[int] = asyncio.Future()
        self.is_open = True

    def connection_made(self, transport) -> None:
        self.transport = transport

    def exchange(self, request: bytes) -> asyncio.Future[int]:
        self.status = asyncio.Future()
        if self.is_open:
            self.transport.write(request)
        else:
            self.status.set_result(NO_REPLY)
        return self.status

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_message_complete(self) -> None:
        self.status.set_result(self.parser.get_status_code())
        if not self.parser.should_keep_alive():
            self.close()

    def connection_lost(self, _error) -> None:
        self.is_open = False
        if not self.status.done():
            self.status.set_result(NO_REPLY)

    def close(self) -> None:
        self.is_open = False
        self.transport.close()


class _Load:
    def __init__(self, port: int, requests: Sequence[bytes]) -> None:
        self.port = port
        self.requests = requests
        self.replies: list[Reply] = []
        self.idle: list[_Connection] = []

    async def run(self, connections: int, seconds: float, rate: float | None) -> list[Reply]:
        start = time.time()
        indexes = takewhile(lambda _: time.time() < start + seconds, range(len(self.requests)))
        senders = asyncio.gather(*(self.sender(indexes, start, rate) for _ in range(connections)))
        # One watchdog for the run is far cheaper than a timer for each request.
        while not senders.done():
            answered = len(self.replies)
            await asyncio.wait([senders], timeout=REPLY_SECONDS)
            if not senders.done() and len(self.replies) == answered:
                raise TimeoutError(f"The server answered nothing for {REPLY_SECONDS} seconds.")
        for connection in self.idle:
            connection.close()
        await senders
        return self.replies

    async def sender(self, indexes: Iterator[int], start: float, rate: float | None) -> None:
        for index in indexes:
            sent_at = start + index / rate if rate else time.time()
            if rate and sent_at > time.time():
                await asyncio.sleep(sent_at - time.time())
                sent_at = time.time()  # The timer's own lateness is not the server's.
            status = await self.exchange(self.requests[index])
            self.replies.append(Reply(index, status, sent_at, time.time()))

    async def exchange(self, request: bytes) -> int:
        try:
            connection = await self.connection()
        except ConnectionError:
            return NO_REPLY
        status = await connection.exchange(request)
        self.idle.append(connection)
        return status

    async def connection(self) -> _Connection:
        while self.idle:
            if (connection := self.idle.pop()).is_open:
                return connection
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(_Connection, "127.0.0.1", self.port)
        return connection
