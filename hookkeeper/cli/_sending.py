"""Plays the sender, for `send` and `check`."""

from dataclasses import dataclass
from secrets import token_hex

import httpx

from hookkeeper import clock
from hookkeeper.processing.deliveries import Delivery, as_sent
from hookkeeper.providers import Request, Sample
from hookkeeper.settings import Settings, Source


def new_event_id() -> str:
    return f"sample_{token_hex(8)}"


@dataclass(frozen=True)
class Sender:
    settings: Settings
    source: Source
    endpoint: str
    """Where to connect, which behind a proxy is not the URL that is signed."""

    def sign(self, sample: Sample, event_id: str) -> Request:
        """Raise ValueError if the source's secret cannot sign."""
        url = httpx.URL(self.endpoint)
        headers = {"host": url.netloc.decode()}
        arriving = Delivery("POST", url.scheme, f"/hooks/{self.source.name}", headers, "")
        public_url = as_sent(self.settings, self.source, arriving).url
        request = Request("POST", public_url, sample.headers, sample.body)
        return self.source.sender.sign(request, event_id, sample.type, clock.now())

    def post(self, request: Request) -> httpx.Response:
        _, mark, query = request.url.partition("?")
        return httpx.post(
            self.endpoint + mark + query,
            content=request.body,
            headers=httpx.Headers(request.headers, encoding="latin-1"),
            timeout=30,
            # A proxy named in the environment cannot reach this machine's loopback.
            trust_env=httpx.URL(self.endpoint).host not in ("127.0.0.1", "localhost", "::1"),
        )
