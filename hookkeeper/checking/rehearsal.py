"""The release check: the real server and the real sources, on a throwaway SQLite database.

It has none of the configuration's handlers, destinations, API keys or alerts.
"""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import msgspec
from pydantic import SecretStr

from hookkeeper import clock
from hookkeeper.checking.findings import Finding, attempt
from hookkeeper.checking.sending import Sender
from hookkeeper.demo.installation import THIS_HOOKKEEPER
from hookkeeper.demo.servers import Program, ServerError
from hookkeeper.errors import UserError
from hookkeeper.providers import Request, Sample
from hookkeeper.providers.configured import Configured
from hookkeeper.providers.scheme import with_headers
from hookkeeper.settings import Settings, Source, parse
from hookkeeper.store import counters, ledger
from hookkeeper.store.opening import bare_app
from hookkeeper.store.states import UNFINISHED

_PATIENCE_SECONDS = 60
_HANDLERS = """
import os, signal
from pathlib import Path
from hookkeeper import handler

@handler({source!r}, "*")
def rehearse(event, ctx):
    ctx.ledger.post(event.event_id, 1, "USD")
    ctx.once("rehearse", event.event_id, lambda key: None)  # Commits the post.
    trap = Path(__file__).with_name("trap")
    if trap.exists():
        trap.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
"""


def run(settings: Settings) -> Iterator[Finding]:
    if not settings.sources:
        return
    with tempfile.TemporaryDirectory(prefix="hookkeeper-check-") as folder:
        try:
            yield from _Rehearsal(settings, Path(folder)).run()
        except ServerError as error:
            yield Finding("FAIL", "rehearsal", str(error))


class _Rehearsal:
    def __init__(self, real: Settings, folder: Path) -> None:
        self._real, self._folder = real, folder
        self._first = next(iter(real.sources))
        self._signatures: set[str] = set()
        self._marker = token_hex(8)
        """In every payload, where no log line has a reason to quote it."""

        sources = {name: _keys(source) for name, source in real.sources.items()}
        config = {"sources": sources, "workers": 1, "lease_seconds": 2, "retry_delays": [0] * 3}
        config |= {"handlers": ["rehearsal"], "receiver": {"processes": 1}}
        path = folder / "hookkeeper.toml"
        self._settings = parse(config, path)
        self._app = bare_app(self._settings)
        self._secrets = [secret for keys in sources.values() for secret in keys["secrets"]]
        env = {"HOOKKEEPER_CONFIG": str(path)}
        path.write_bytes(msgspec.toml.encode(config | {"sources": _by_reference(sources, env)}))
        (folder / "rehearsal.py").write_text(_HANDLERS.format(source=self._first), "utf-8")
        self._server = Program(*THIS_HOOKKEEPER, "serve", "--bind", "127.0.0.1:{port}", env=env)

    def run(self) -> Iterator[Finding]:
        with self._server:
            for name in self._settings.sources:
                yield attempt(f"good delivery to {name}", partial(self._good, name))
                yield attempt(f"one byte changed for {name}", partial(self._changed, name))
                yield attempt(f"twice at once to {name}", partial(self._twice, name))
            yield attempt("interrupted worker", self._interrupted)
            self._server.stop()
            yield attempt("logs", self._logs)

    def _good(self, name: str) -> str:
        before = self._finished()
        _expect(self._post(name, self._signed(name)), range(200, 300))
        self._wait_for(lambda: self._finished() > before, "It was not processed.")
        own = self._settings.sources[name].secrets == self._real.sources[name].secrets
        note = (
            "" if own else " It was signed with a throwaway key: only the sender has the real one."
        )
        return f"It was stored and processed.{note}"

    def _changed(self, name: str) -> str:
        request, before = self._signed(name), self._count("received")
        _expect(self._post(name, _with_one_byte_changed(request)), (401,))
        if self._count("received") != before:
            raise UserError("It was stored.")
        return "It was refused."

    def _twice(self, name: str) -> str:
        request, finished = self._signed(name), self._finished()
        received, duplicates = self._count("received"), self._count("duplicates")
        with ThreadPoolExecutor(2) as pool:
            for status in pool.map(partial(self._post, name), [request, request]):
                _expect(status, range(200, 300))
        if (self._count("received"), self._count("duplicates")) != (received + 1, duplicates + 1):
            raise UserError("They were not stored as one event and one duplicate.")
        self._wait_for(lambda: self._finished() > finished, "It was not processed.")
        return "Both were acknowledged, and one event was stored."

    def _interrupted(self) -> str:
        finished, entries, trap = self._finished(), self._entries(), self._folder / "trap"
        trap.touch()
        _expect(self._post(self._first, self._signed(self._first)), range(200, 300))
        self._wait_for(lambda: not trap.exists(), "Its handler did not run.")
        self._wait_for(lambda: self._finished() > finished, "Its event was not finished.")
        if self._entries() != entries + 1:
            raise UserError("Its event did not have exactly one effect.")
        return "It was killed inside a handler. The event was finished, with one effect."

    def _logs(self) -> str:
        log = self._server.log()
        if '"received"' not in log:
            raise UserError("They do not show the deliveries, so there was nothing to search.")
        secrets = [line for secret in self._secrets for line in secret.split() if len(line) > 11]
        wanted = {"secret": secrets, "signature": self._signatures, "payload": [self._marker]}
        if leaks := [kind for kind, texts in wanted.items() if any(text in log for text in texts)]:
            raise UserError(f"They hold a {' and a '.join(leaks)}.")
        return "They hold no secret, signature or payload."

    def _sender(self, name: str) -> Sender:
        endpoint = f"{self._server.url}/hooks/{name}"
        return Sender(self._settings, self._settings.sources[name], endpoint)

    def _signed(self, name: str) -> Request:
        provider, event_id = self._settings.sources[name].sender, f"check_{token_hex(8)}"
        sample = _marked(provider.sample(event_id, clock.now()), self._marker)
        request = self._sender(name).sign(sample, event_id)
        signatures = (request.headers.get(header, "") for header in provider.secret_headers)
        self._signatures |= {signature[-24:] for signature in signatures if len(signature) > 11}
        return request

    def _post(self, name: str, request: Request) -> int:
        return self._sender(name).post(request).status_code

    def _count(self, metric: str) -> int:
        with self._app.app_context():
            return counters.total(metric)

    def _finished(self) -> int:
        """Return 0 while any event is still under way."""
        with self._app.app_context():
            states = counters.by_state()
        return 0 if any(map(states.get, UNFINISHED)) else states["done"] + states["recorded"]

    def _entries(self) -> int:
        with self._app.app_context():
            return len(ledger.newest(1000))

    def _wait_for(self, condition: Callable[[], bool], complaint: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise UserError(complaint)
            time.sleep(0.02)


def _expect(status: int, wanted: range | tuple[int, ...]) -> None:
    if status not in wanted:
        raise UserError(f"It was answered with {status}.")


def _keys(source: Source) -> dict[str, Any]:
    """Only what verifies and identifies. A public key is swapped for a pair that can sign."""
    secrets, provider = source.secrets, source.sender
    sample = provider.sample("check", clock.now())
    try:
        provider.sign(Request("POST", "", sample.headers, sample.body), "check", sample.type, 0)
    except ValueError:
        secrets = [provider.new_secret()]
    options = {
        name: value
        for name, value in (source.model_extra or {}).items()
        if not isinstance(getattr(provider.options, name, None), SecretStr)
    }
    if not isinstance(provider, Configured):
        options.pop("event_id", None)  # The sender's sample may not have those fields.
    kept = {"provider": source.provider, "environment": source.environment, "secrets": secrets}
    return options | kept


def _by_reference(sources: dict[str, Any], env: dict[str, str]) -> dict[str, Any]:
    """Move the secrets to the environment, so that they are never on disk."""

    def reference(secret: str) -> str:
        env[name := f"HOOKKEEPER_CHECK_{len(env)}"] = secret
        return f"env:{name}"

    return {n: s | {"secrets": list(map(reference, s["secrets"]))} for n, s in sources.items()}


def _with_one_byte_changed(request: Request) -> Request:
    """GitLab's plain token protects only itself, and Adyen and Mailgun sign only some fields."""
    if token := request.headers.get("x-gitlab-token"):
        other = ("b" if token[0] == "a" else "a") + token[1:]
        return with_headers(request, {"x-gitlab-token": other})
    field = re.search(rb'"(?:token|pspReference)":"', request.body)
    body = bytearray(request.body)
    body[field.end() if field else len(body) // 2] ^= 1
    return replace(request, body=bytes(body))


def _marked(sample: Sample, marker: str) -> Sample:
    if b"{" not in sample.body:
        return replace(sample, body=sample.body + f"&Note={marker}".encode())
    return replace(sample, body=sample.body.replace(b"{", b'{"note":"%s",' % marker.encode(), 1))
