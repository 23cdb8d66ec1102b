"""Past a limit the answer is clear, and whoever is within the limits is still served."""

import resource
import select
from contextlib import suppress
from dataclasses import replace

import pytest

from tests.receiver.support import connect, deliver, head, rejection, signed, status
from tests.support.installation import Installation, eventually

MIB = 2**20


def serving(tmp_path_factory, **limits):
    folder = tmp_path_factory.mktemp("limits")
    with Installation(folder, receiver={"processes": 1, **limits}) as site:
        site.start("web")
        yield site


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    yield from serving(tmp_path_factory, max_connections=520, max_bytes_in_flight=3 * MIB)


@pytest.fixture
def impatient(tmp_path_factory):
    yield from serving(tmp_path_factory, upload_seconds=0.5)


@pytest.fixture
def stall(crowded, closing):
    """Opens an upload that sends some bytes of its body and then nothing."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 1000), hard))
    opening = head(signed(crowded, "stripe"), content_length=20 * MIB)
    return lambda size=1: closing(connect(crowded, opening + b"x" * size))


def test_a_delivery_gets_past_stalled_uploads_and_the_oldest_give_way(crowded, stall):
    stalled = [stall() for _ in range(500)]
    assert deliver(crowded, signed(crowded, "stripe")) == 200
    assert select.select(stalled[:5], [], [], 0)[0] == []

    stalled += [stall() for _ in range(100)]
    request = signed(crowded, "stripe")
    assert status(connect(crowded, head(request), request.body)) == 200
    assert status(stalled[0]) == 503
    assert "max_connections" in rejection(crowded, "stripe", "busy")


def test_stalled_uploads_hold_none_of_the_dashboards_threads(crowded, closing):
    for _ in range(20):
        closing(connect(crowded, b"POST /login HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\nx"))

    assert crowded.http.get("/healthz").status_code == 200
    assert status(connect(crowded, b"GET /login?\xe9 HTTP/1.1\r\nhost: x\r\n\r\n")) == 400


def test_hoarded_bytes_give_way_to_a_large_real_delivery(crowded, stall):
    hoarder = stall(int(2.9 * MIB))
    assert deliver(crowded, signed(crowded, "stripe")) == 200

    assert deliver(crowded, signed(crowded, "stripe", b'{"id": "big"}'.ljust(MIB))) == 200
    assert status(hoarder) == 503
    eventually(lambda: "max_bytes_in_flight" in rejection(crowded, "stripe", "busy"))
    for number in range(4):  # What was answered is no longer counted.
        body = f'{{"id": "{number}"}}'.encode().ljust(MIB)
        assert deliver(crowded, signed(crowded, "stripe", body)) == 200


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ({"x_filler": "x" * 60_000}, 200),
        ({"x_filler": "x" * 70_000}, 431),
        ({f"x_{number}": "x" for number in range(190)}, 200),
        ({f"x_{number}": "x" for number in range(201)}, 431),
    ],
    ids=["large", "too large", "many", "too many"],
)
def test_headers_are_limited(crowded, extra, expected):
    request = signed(crowded, "stripe")

    assert status(connect(crowded, head(request, **extra) + request.body)) == expected


@pytest.mark.parametrize(
    "opening",
    [
        b"POST /hooks/stripe?",
        b"POST /hooks/stripe HTTP/1.1\r\nx: ",
        b"POST /hooks/stripe HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\ntrailer: ",
    ],
    ids=["URL", "header", "trailer"],
)
def test_an_endless_line_is_cut_off(crowded, opening):
    sent = 0
    with connect(crowded, opening) as connection, suppress(ConnectionError):
        while sent < 100 * MIB:
            sent += connection.send(b"x" * 65536)

    assert sent < 20 * MIB


def test_a_request_that_stalls_anywhere_is_told_so_but_an_idle_connection_stays(impatient):
    request = signed(impatient, "stripe")
    idle = connect(impatient, head(replace(request, method="GET", body=b"")))
    stalled = [connect(impatient, sent) for sent in (b"", b"POST /hoo", head(request) + b"{")]

    assert [status(connection) for connection in stalled] == [408] * 3
    assert "upload_seconds" in rejection(impatient, "stripe", "upload")
    idle.sendall(head(request, connection="close") + request.body)
    with idle, idle.makefile("rb") as replies:
        assert b"HTTP/1.1 200" in replies.read()
