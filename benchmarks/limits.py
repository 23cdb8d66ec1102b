"""How the receiver behaves up to its limits, past them, and beside stalls and forgeries.

python -m benchmarks.limits
"""

import json
import resource
import socket
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from statistics import median

from benchmarks import load
from benchmarks.senders import Server, serving

MIB = 2**20
MEMORY_CAP = 1024 * MIB
"""On Linux, the most data that each of the server's processes may hold during the run."""


def once(server: Server, label: str, request: bytes, units: float = 0, unit: str = "") -> None:
    [reply] = load.send(server.port, [request], connections=1)
    each = f", {reply.seconds / units * 1000:.1f} ms per {unit}" if units else ""
    print(f"{label}: {reply.status} in {reply.seconds * 1000:.0f} ms{each}")


def sizes(server: Server) -> None:
    commit = json.dumps({"id": "0" * 40, "message": "x" * 400, "added": ["a/b.py"] * 5}).encode()
    for mib in (1, 5, 25):
        body = b'{"commits":[%s]}' % b",".join([commit] * (mib * MIB // (len(commit) + 2)))
        once(server, f"{mib} MiB body", server.signed("github", body, f"d{mib}"), mib, "MiB")
    for count in (100, 1000, 10_000):
        items = [
            {"eventId": f"{count}-{n}", "subscriptionType": "deal.creation"} for n in range(count)
        ]
        request = server.signed("hubspot", json.dumps(items).encode())
        once(server, f"Batch of {count:,}", request, count / 1000, "1,000")


def past_the_limits(server: Server) -> None:
    tiny_items = b"[" + b"{}," * (8 * MIB) + b"{}]"
    unsigned_items = b'{"notificationItems":[%s{}]}' % (b"{}," * 2 * MIB)
    cases = {
        "26 MiB body": load.post("/hooks/stripe", b"", {"Content-Length": str(26 * MIB)}),
        "100 kB header": load.post("/hooks/stripe", b"", {"X-Filler": "x" * 100_000}),
        "24 MiB of nesting, signed": server.signed("stripe", b"[" * 24 * MIB),
        "8 million items, signed": server.signed("hubspot", tiny_items),
        "2 million items, unsigned": load.post("/hooks/adyen", unsigned_items, {}),
        "24 MiB form, unsigned": load.post(
            "/hooks/twilio", b"a&" * 12 * MIB, {"X-Twilio-Signature": "x"}
        ),
        "24 MiB of bad escapes, unsigned": load.post(
            "/hooks/mailgun", b'{"a":"' + b"\\ud83d" * 4 * MIB, {}
        ),
    }
    for label, request in cases.items():
        once(server, label, request)


def latency(server: Server, label: str) -> None:
    replies = load.send(server.port, server.deliveries("stripe", 600), connections=8, rate=200)
    times = [reply.seconds * 1000 for reply in replies]
    statuses = sorted({reply.status for reply in replies})
    print(
        f"{label}: {statuses}, p50 {median(times):.1f} ms, p99 {load.percentile(times, 99):.1f} ms"
    )


def flood(port: int, forgery: bytes) -> int:
    return len(load.send(port, [forgery] * 500_000, seconds=5))


def neighbours(server: Server) -> None:
    latency(server, "Deliveries alone")
    with ExitStack() as stack:
        for _ in range(500):
            upload = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            upload.sendall(load.post("/hooks/stripe", b"{", {"Content-Length": "5000"}))
        time.sleep(0.5)
        latency(server, "Beside 500 stalled uploads")
    forgery = server.deliveries("stripe", 1)[0].replace(b"invoice", b"INVOICE")
    with ProcessPoolExecutor(1) as pool:
        forged = pool.submit(flood, server.port, forgery)
        time.sleep(1.5)
        latency(server, "Beside 64 connections of forgeries")
        print(f"Forgeries answered in 5 s: {forged.result():,}")


def main() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 1000), hard))
    with serving() as server:
        load.send(server.port, server.deliveries("stripe", 200))
        for process in server.family() if sys.platform == "linux" else ():
            process.rlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        neighbours(server)
        sizes(server)
        past_the_limits(server)


if __name__ == "__main__":
    main()
