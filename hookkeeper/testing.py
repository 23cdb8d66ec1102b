"""Test handlers against the real pipeline, in one process and with a throwaway database."""

import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec
from sqlalchemy import select
from werkzeug.test import TestResponse

from hookkeeper import clock, settings
from hookkeeper.app import create_app
from hookkeeper.jobs.drain import drain
from hookkeeper.operations.events import Action, act
from hookkeeper.processing.event import Record
from hookkeeper.processing.registry import DECLARED, Registry, import_handlers
from hookkeeper.providers import Request
from hookkeeper.store import lanes, ledger, records, schema
from hookkeeper.store.database import db
from hookkeeper.store.tables.effects import LedgerEntry
from hookkeeper.store.tables.events import Event
from hookkeeper.store.tables.steps import Attempt

SECRET = "whsec_c2FuZGJveC1zZWNyZXQtZm9yLXRlc3Rz"


@dataclass(frozen=True)
class Seen:
    """A stored event, as a test sees it."""

    id: int
    state: str
    reason: str | None
    attempts: list[Attempt]


def stripe_event(type: str, object: Mapping[str, Any], **fields: Any) -> dict[str, Any]:
    """Return a Stripe event with a new id, created now unless `fields` say otherwise."""
    return {
        "id": f"evt_{uuid.uuid4().hex[:24]}",
        "object": "event",
        "type": type,
        "created": int(clock.now()),
        "livemode": True,
        "data": {"object": {"object": _object_type_of(type), **object}},
        **fields,
    }


def _object_type_of(event_type: str) -> str:
    """`charge.dispute.created` is about a `dispute`, but some types keep their first word."""
    words = event_type.split(".")[:-1]
    return words[-1] if words[0] in ("account", "charge", "customer", "v1") else ".".join(words)


def sign(
    source: settings.Source,
    payload: Any,
    *,
    event_id: str | None = None,
    type: str = "test",
    headers: Mapping[str, str] | None = None,
    url: str = "",
) -> Request:
    """Return a delivery as the provider would send it. Bytes are sent as they are.

    `event_id` and `type` are for providers that put them in headers.
    """
    body = payload if isinstance(payload, bytes) else msgspec.json.encode(payload)
    request = Request("POST", url, {k.lower(): v for k, v in (headers or {}).items()}, body)
    return source.sender.sign(request, event_id or str(uuid.uuid4()), type, clock.now())


class Sandbox:
    """Takes the keys of `hookkeeper.toml`. Without `sources` it has one, "stripe".

    It reads no configuration file, so a test cannot reach a real database or destination.
    """

    def __init__(self, **config: Any) -> None:
        self._folder = tempfile.TemporaryDirectory()
        sources = config.pop("sources", {"stripe": {"provider": "stripe"}})
        config["sources"] = {name: {"secrets": [SECRET]} | keys for name, keys in sources.items()}
        self.settings = settings.parse(config, Path(self._folder.name, "hookkeeper.toml"))
        import_handlers(self.settings)
        self._declared = DECLARED.of(self.settings.handlers, self.settings.sources)
        self.handler = self._declared.handler
        """Like `hookkeeper.handler`, for this sandbox only."""
        self.lifecycle = self._declared.lifecycle
        self.app = create_app(self.settings)
        self._moved = 0.0
        with self.app.app_context():
            schema.migrate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.advance(-self._moved)
        with self.app.app_context():
            db.engine.dispose()
        self._folder.cleanup()

    def send(self, source: str, payload: Any, **options: Any) -> TestResponse:
        """Sign and deliver. The options are those of `sign`."""
        path, receiving = f"/hooks/{source}", self.settings.sources[source]
        base = (self.settings.public_url or "http://localhost").rstrip("/")
        url = receiving.public_url or base + path
        request = sign(receiving, payload, url=url, **options)
        path += request.url.removeprefix(url)
        return self.app.test_client().post(path, data=request.body, headers=dict(request.headers))

    def drain(self, *, retries: bool = False) -> None:
        """Do what is due. With `retries`, keep moving the clock on to the next that is due."""
        registry = Registry(self.settings, self._declared)
        drain(self.app, registry)
        for _ in range(100 if retries else 0):
            with self.app.app_context():
                if (due_at := lanes.next_due_at()) is None:
                    return
            self.advance(max(0, due_at - clock.now()))
            drain(self.app, registry)

    def advance(self, seconds: float) -> None:
        """Move Hookkeeper's clock, until the sandbox closes."""
        clock.offset += seconds
        self._moved += seconds

    def act(self, action: Action, event_id: str, *, again: bool = False) -> str | None:
        """Replay, dead-letter, discard or release. Return None, or why it was refused."""
        pk = self.event(event_id).id
        with self.app.app_context():
            return act(action, [pk], "test", "For a test.", again=again)[pk]

    def event(self, event_id: str) -> Seen:
        with self.app.app_context():
            event = db.session.scalars(select(Event).filter_by(event_id=event_id)).one()
            attempts = select(Attempt).filter_by(event_pk=event.id).order_by(Attempt.started_at)
            return Seen(event.id, event.state, event.reason, list(db.session.scalars(attempts)))

    def record(self, source: str, type: str, id: str) -> Record | None:
        with self.app.app_context():
            found = records.read([records.RecordKey(source, type, id)])
        return next(map(Record.of, found.values()), None)

    def ledger(self) -> list[LedgerEntry]:
        """Return every entry, oldest first."""
        with self.app.app_context():
            return list(reversed(ledger.newest(2**31)))
