"""A loopback server that stands in for a provider's API, and misbehaves on demand."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import msgspec


@dataclass(frozen=True, slots=True)
class Asked:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True, slots=True)
class Answered:
    body: Any
    """Bytes are sent as they are, and anything else as JSON."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class _Fault:
    answer: Answered | None
    path: str
    after: int
    times: float


class HttpDouble:
    def __init__(self, port: int = 0) -> None:
        self.requests: deque[Asked] = deque(maxlen=10_000)
        self.delay = 0.0
        """Seconds between reading the state and answering with it."""
        self.before_answer: Callable[[Asked], object] = lambda asked: None
        """Called once the answer is made up, to change the world while it is on its way."""
        self.lock = threading.RLock()
        self._faults: list[_Fault] = []
        self._connections: set[socket.socket] = set()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def route(self, asked: Asked) -> Answered:
        raise NotImplementedError

    def error(self, status: int) -> Answered:
        """Return a failure in the provider's form."""
        return Answered({"message": "The double was told to fail."}, status)

    def throttled(self) -> Answered:
        return self.error(429)

    def fail(
        self, answer: int | Answered | None, times: float = 1, path: str = "", after: int = 0
    ) -> None:
        """Let `after` requests to paths that start so pass, then fail some. None hangs up."""
        answer = self.error(answer) if isinstance(answer, int) else answer
        self._faults.append(_Fault(answer, path, after, times))

    def throttle(self, times: float = 1, path: str = "", after: int = 0) -> None:
        self.fail(self.throttled(), times, path, after)

    def recover(self) -> None:
        self._faults.clear()

    def answer(self, asked: Asked) -> Answered | None:
        with self.lock:
            self.requests.append(asked)
            fault = self._fault_for(asked)
            answer = fault.answer if fault else self.route(asked)
        self.before_answer(asked)
        time.sleep(self.delay)
        return answer

    def _fault_for(self, asked: Asked) -> _Fault | None:
        for fault in self._faults:
            if fault.times > 0 and asked.path.startswith(fault.path):
                fault.after -= 1
                if fault.after < 0:
                    fault.times -= 1
                    return fault
        return None


def _handler_for(double: HttpDouble) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            double._connections.add(self.connection)
            with suppress(ConnectionError):
                super().handle()
            double._connections.discard(self.connection)

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            headers = {name.lower(): value for name, value in self.headers.items()}
            sent = self.rfile.read(int(headers.get("content-length", 0)))
            answer = double.answer(
                Asked(self.command, url.path, dict(parse_qsl(url.query)), headers, sent)
            )
            if answer is None:
                self.close_connection = True
                return
            raw = isinstance(answer.body, bytes)
            body = answer.body if raw else msgspec.json.encode(answer.body)
            self.send_response_only(answer.status)
            usual = {"Content-Type": "application/json", "Date": self.date_time_string()}
            for name, value in {**usual, **answer.headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    return Handler
