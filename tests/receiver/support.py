"""Talks to a real server byte by byte, and reads back what it stored."""

import socket
import uuid

from hookkeeper import clock
from hookkeeper.testing import sign
from tests.providers import support as providers
from tests.support.installation import eventually

PUBLIC_URL = "https://hooks.example"


def new_id():
    return f"e{uuid.uuid4().hex}"


def signed(site, source, payload=None, *, event_id=None, query="", now=None, **options):
    """Return a signed request. Without a payload it is the sender's sample."""
    settings, url = site.settings.sources[source], f"{PUBLIC_URL}/hooks/{source}{query}"
    if payload is None:
        return providers.delivery(settings.sender, event_id or new_id(), now or clock.now(), url)
    return sign(settings, payload, event_id=event_id, url=url, **options)


def deliver(site, request):
    """`site` is an Installation or a Sandbox. Return the status."""
    target = request.url.removeprefix(PUBLIC_URL)
    if hasattr(site, "http"):
        return site.http.post(target, content=request.body, headers=request.headers).status_code
    client = site.app.test_client()
    return client.post(target, data=request.body, headers=dict(request.headers)).status_code


def head(request, **extra):
    """Underscores in the names of extra headers are hyphens, and None leaves one out."""
    fields = {"host": "inner:8000", "content-length": len(request.body), **request.headers}
    fields |= {name.replace("_", "-"): value for name, value in extra.items()}
    lines = [f"{name}: {value}\r\n" for name, value in fields.items() if value is not None]
    target = request.url.removeprefix(PUBLIC_URL)
    return f"{request.method} {target} HTTP/1.1\r\n{''.join(lines)}\r\n".encode("latin-1")


def connect(site, *first_bytes):
    connection = socket.create_connection(("127.0.0.1", site.port), timeout=30)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for data in first_bytes:
        connection.sendall(data)
    return connection


def status(connection):
    with connection, connection.makefile("rb") as reply:
        return int(reply.readline().split()[1])


def stored(site, event_id):
    """Return an event's state, reason and body once a worker is through with it."""
    query = """SELECT state, reason, body FROM events JOIN payloads ON event_pk = id
        WHERE event_id = :id AND state NOT IN ('pending', 'processing')"""
    [row] = eventually(lambda: site.query(query, id=event_id))
    return row


def rejection(site, source, gate):
    """Return the detail of the latest."""
    query = "SELECT detail FROM rejections WHERE source = :s AND gate = :g ORDER BY id DESC"
    return eventually(lambda: site.query(query, s=source, g=gate))[0][0]
