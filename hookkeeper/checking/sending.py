"""Plays the sender, for `send` and `check`."""

import json
from dataclasses import dataclass
from secrets import token_hex

import httpx
import webencodings

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.processing.deliveries import Delivery, as_sent
from hookkeeper.providers import Request, Sample
from hookkeeper.providers.decoding import decode_json, looks_like_json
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


def endpoint_at(url: str, source: Source) -> str:
    url, path = url.strip() if "://" in url else f"http://{url.strip()}", f"/hooks/{source.name}"
    if url == source.public_url or url.rstrip("/").endswith(path):
        return url
    return url.rstrip("/") + path


def fault_in_json(body: bytes) -> str | None:
    """A form has no braces, so a body with one was meant to be JSON."""
    try:
        if b"{" in body:
            json.loads(body)  # It names the line.
            decode_json(body)  # The receiver's reading, which also refuses NaN.
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def from_file(saved: bytes, type: str | None, example: Sample) -> Sample:
    """What an editor added is dropped: no sender starts with a mark or ends a form with a line."""
    try:
        body = webencodings.decode(saved, "utf-8", "strict")[0].encode()
    except UnicodeDecodeError:
        raise UserError("The file is not UTF-8 text. Save it as UTF-8.") from None
    body = body if looks_like_json(body) else body.strip()
    if not body:
        raise UserError("The file is empty.")
    return Sample(type or example.type, body, example.headers)
