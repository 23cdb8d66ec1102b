"""The limits on headers, time, connections and bytes in flight, which uvicorn leaves open.

When room runs out, whoever has held the most for the longest gives way. A newcomer is never
turned away for it, so stalled uploads cannot keep a real delivery out.
"""

import asyncio
import resource
from contextlib import suppress
from time import monotonic
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from hookkeeper.providers import Refusal
from hookkeeper.receiver.gate import refuse
from hookkeeper.settings.receiver import Receiver

MAX_HEADERS = 200
SMALL = 16 * 1024
"""A body this small is bounded well enough by the number of connections."""
REFUSAL = "hookkeeper.refusal"
"""The key, in a request's scope, of why its connection was closed."""

_OTHER_FILES = 200


class Crowd:
    """The connections of this process."""

    def __init__(self) -> None:
        self.limits = Receiver()
        self.bytes_in_flight = 0
        self._room = self.limits.max_connections
        self._members: set[Connection] = set()
        self._sweep_is_due = False

    def limit_to(self, limits: Receiver) -> None:
        self.limits = limits
        self._room = _allow_open_files(limits.max_connections + _OTHER_FILES) - _OTHER_FILES

    def join(self, newcomer: "Connection") -> None:
        if len(self._members) >= max(self._room, 1):
            oldest = min(self._members, key=lambda member: (member.is_answering, member.since))
            oldest.drop(Refusal("busy", "There were more connections than max_connections.", 503))
        self._members.add(newcomer)
        if not self._sweep_is_due:
            self._sweep()

    def leave(self, member: "Connection") -> None:
        self._members.discard(member)

    def make_room(self) -> None:
        now = monotonic()
        while self.bytes_in_flight > self.limits.max_bytes_in_flight:
            uploads = [m for m in self._members if m.held > SMALL and not m.is_answering]
            if not uploads:
                return
            worst = max(uploads, key=lambda member: member.held * (now - member.since))
            worst.drop(Refusal("busy", "Uploads held more than max_bytes_in_flight.", 503))

    def _sweep(self) -> None:
        """One timer for all is far cheaper than one for each request."""
        seconds = self.limits.upload_seconds
        too_old = monotonic() - seconds
        for member in [m for m in self._members if m.is_receiving and m.since < too_old]:
            detail = f"It was not complete within upload_seconds, which is {seconds:g}."
            member.drop(Refusal("upload", detail, 408))
        self._sweep_is_due = bool(self._members)
        if self._sweep_is_due:
            asyncio.get_running_loop().call_later(min(1, seconds / 4), self._sweep)


crowd = Crowd()


class Connection(HttpToolsProtocol):
    is_receiving = True
    is_answering = False
    since = 0.0
    held = 0
    """Bytes of bodies that are read and not yet answered."""
    _framing = 0
    """Bytes since the last that belonged to a body: headers, chunk sizes or trailers."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.since = monotonic()
        crowd.join(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self.is_receiving:
            self.is_receiving, self.since = True, monotonic()
        self._framing += len(data)
        super().data_received(data)
        if self._framing > crowd.limits.max_header_bytes or len(self.headers or ()) > MAX_HEADERS:
            self._refuse_headers()
        elif crowd.bytes_in_flight > crowd.limits.max_bytes_in_flight:
            crowd.make_room()

    def on_headers_complete(self) -> None:
        limit = crowd.limits.max_header_bytes
        if len(self.headers) > MAX_HEADERS or (self._framing > limit and self._head_size() > limit):
            self._refuse_headers()
        elif not self.transport.is_closing():
            self._framing = 0
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._framing = 0
        if not (self.transport.is_closing() or self.cycle.response_complete):
            self.held += len(body)
            crowd.bytes_in_flight += len(body)
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._framing, self.is_receiving = 0, False
        if not self.transport.is_closing():
            self.is_answering = not self.cycle.response_complete
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._release()
        self.is_answering = False
        super().on_response_complete()

    def drop(self, refusal: Refusal) -> None:
        """Say why, if a request is waiting to hear, and close."""
        unanswered = self.cycle is not None and not self.cycle.response_complete
        if unanswered:
            scope: Any = self.cycle.scope
            scope[REFUSAL], self.cycle.disconnected = refusal, True
        answered = self.cycle is not None and self.cycle.scope is self.scope and not unanswered
        if self.is_receiving and not (self.is_answering or answered or self.transport.is_closing()):
            body = refuse(refusal).body
            head = b"content-type: text/plain\r\nconnection: close\r\ncontent-length: %d\r\n\r\n"
            self.transport.write(STATUS_LINE[refusal.status] + head % len(body) + body)
        self._leave()
        self.transport.close()
        self.loop.call_later(1, self.transport.abort)  # A peer that reads nothing never closes.

    def _refuse_headers(self) -> None:
        self.drop(Refusal("size", "The headers are over max_header_bytes.", 431))

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)

    def _leave(self) -> None:
        self._release()
        crowd.leave(self)

    def _release(self) -> None:
        crowd.bytes_in_flight -= self.held
        self.held = 0


def _allow_open_files(wanted: int) -> int:
    """Return how many the system grants. Its default is as low as 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        return wanted
    return soft
