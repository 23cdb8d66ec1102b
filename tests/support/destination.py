"""An application that events are forwarded to."""

import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hookkeeper.testing import SECRET


@dataclass
class Received:
    path: str
    headers: Message
    body: bytes
    port: int
    at: float


class Application(ThreadingHTTPServer):
    """`answer(received)` returns a status, or a status, headers and a body."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/webhooks"
        self.received = []
        self.answer = lambda received: 200

    def destination(self, **keys):
        return {"url": self.url, "secret": SECRET, "sources": ["stripe"]} | keys

    def handle_error(self, *_):
        """Hookkeeper hangs up on replies that are too slow or too long."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        received = Received(self.path, self.headers, body, self.client_address[1], time.time())
        self.server.received.append(received)
        answer = self.server.answer(received)
        status, headers, reply = answer if isinstance(answer, tuple) else (answer, {}, b"")
        self.send_response(status)
        for name, value in ({"Content-Length": len(reply)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
