"""What each sender's deliveries cost the real server, beside Stripe's.

python -m benchmarks.senders

Bodies are the senders' samples, filled to about 4 kB. Twilio's form has the usual 20 fields.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import msgspec
import psutil

from benchmarks import load
from hookkeeper.demo.installation import Installation
from hookkeeper.providers import Provider, Request, provider_class
from hookkeeper.providers.registry import BUILT_IN

ROUNDS, REQUESTS = 5, 2000
PUBLIC_URL = "https://hooks.example"
PUBLIC_KEY_SENDERS = ("discord", "paypal", "sendgrid")
OPTIONS = {
    "gitlab": {"mode": "signature"},
    "hmac": {
        "signature_header": "X-Hook-Signature",
        "timestamp_header": "X-Hook-Timestamp",
        "signed": "{timestamp}.{body}",
    },
}
JSON_FILLER = json.dumps([{f"field_{n}": f"value of field {n}" for n in range(10)}] * 12).encode()
FORM_FILLER = "".join(f"&Field{n}=value+{n}" for n in range(16)).encode()


@dataclass
class Server:
    port: int
    process: psutil.Process
    senders: dict[str, Provider]

    def signed(self, name: str, body: bytes, event_id: str = "", type: str = "test") -> bytes:
        request = Request("POST", f"{PUBLIC_URL}/hooks/{name}", {}, body)
        request = self.senders[name].sign(request, event_id, type, time.time())
        return load.post(f"/hooks/{name}", request.body, dict(request.headers))

    def deliveries(self, name: str, count: int) -> list[bytes]:
        requests, run = [], time.time_ns()
        for event_id in (f"e{run}x{number}" for number in range(count)):
            sample = self.senders[name].sample(event_id, time.time())
            body = sample.body.replace(b"{", b'{"more":%s,' % JSON_FILLER, 1)
            body += FORM_FILLER if name == "twilio" else b""
            requests.append(self.signed(name, body, event_id, sample.type))
        return requests

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.family())


@contextmanager
def serving() -> Iterator[Server]:
    """One web process on SQLite, with a source for every sender and no workers."""
    senders, sources = {}, {}
    for name in BUILT_IN:
        provider, keys = provider_class(name), OPTIONS.get(name, {})
        options = provider.options_type.model_validate(keys)
        secrets = [provider([], options, "live").new_secret()]
        senders[name] = provider(secrets, options, "live")
        sources[name] = {"provider": name, "secrets": secrets, **keys}
    config = {"public_url": PUBLIC_URL, "receiver": {"processes": 1}, "sources": sources}
    with tempfile.TemporaryDirectory() as folder:
        installation = Installation(Path(folder), msgspec.toml.encode(config).decode())
        with installation.role("web") as web:
            yield Server(web.port, psutil.Process(web.process.pid), senders)


def measure(server: Server, name: str) -> tuple[float, float]:
    """Return the rate, and the server's microseconds of processor time for each request."""
    requests = server.deliveries(name, REQUESTS)
    cpu, start = server.cpu_seconds(), time.perf_counter()
    statuses = {reply.status for reply in load.send(server.port, requests)}
    seconds = time.perf_counter() - start
    if not statuses <= {200, 204}:
        raise SystemExit(f"{name} was answered with {statuses}.")
    return REQUESTS / seconds, (server.cpu_seconds() - cpu) / REQUESTS * 1e6


def main() -> None:
    with serving() as server:
        rounds = [{name: measure(server, name) for name in BUILT_IN} for _ in range(ROUNDS)]
    medians = {
        name: [median(figures) for figures in zip(*(r[name] for r in rounds), strict=True)]
        for name in BUILT_IN
    }
    print("| Sender | Accepted/s | µs each | Against Stripe |\n|---|--:|--:|--:|")
    for name, (rate, cost) in sorted(medians.items(), key=lambda item: item[1][1]):
        label = f"{name} (public key)" if name in PUBLIC_KEY_SENDERS else name
        print(f"| {label} | {rate:,.0f} | {cost:.0f} | {cost / medians['stripe'][1]:.2f} |")


if __name__ == "__main__":
    main()
