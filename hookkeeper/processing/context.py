"""What a handler can do besides read its event."""

import contextvars
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from flask import Flask
from sqlalchemy import Engine
from sqlalchemy.exc import InternalError, OperationalError

from hookkeeper import clock
from hookkeeper.errors import PermanentError
from hookkeeper.processing import markers, records, user_code
from hookkeeper.processing.event import Event, Record
from hookkeeper.processing.fetching import Fetcher
from hookkeeper.processing.keys import effect_key, outside_key
from hookkeeper.processing.ledger import Ledger, LedgerConflict, Postings
from hookkeeper.processing.outcomes import Outcome
from hookkeeper.processing.registry import Registry
from hookkeeper.store import effects, renames
from hookkeeper.store.database import persist, transaction
from hookkeeper.store.effects import EffectKey, EffectNote
from hookkeeper.store.records import RecordState

KEY_WAIT_SECONDS = 1
OUTAGE_WAIT_SECONDS = 10

Written = TypeVar("Written")


class KeyTaken(BaseException):
    """Ends an attempt that must wait. A handler's `except Exception` must not swallow it."""


@dataclass
class Workplace:
    """What all the attempts in one process share."""

    app: Flask
    registry: Registry
    fetcher: Fetcher
    original_names: dict[str, str]
    user_context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """Handlers keep their context variables, such as a pushed Flask context, apart from ours."""

    @classmethod
    def open(cls, app: Flask, registry: Registry) -> "Workplace":
        with app.app_context():
            original_names = renames.original_names()
        return cls(app, registry, Fetcher(registry), original_names)

    def outside_key(self, key: EffectKey) -> str:
        return outside_key(self.original_names.get(key.source, key.source), *key[1:])

    def is_stale(self, event: Event, record: RecordState | None) -> bool:
        if record is None or event.snapshot is None:
            return False
        state = records.state_of(event.source, event.snapshot)
        return self.registry.orders[event.source].is_stale(state, record)


class Context:
    def __init__(
        self, place: Workplace, event: Event, outcome: Outcome, postings: Postings, timeout: float
    ) -> None:
        self._place, self._event, self._timeout = place, event, timeout
        self._outcome, self._effects, self._postings = outcome, outcome.effects, postings
        self._worker_context = contextvars.copy_context()
        self.attempt = outcome.claim.failures + 1
        # It must not refer back to us: a cycle would leave each payload to the garbage collector.
        source = place.registry.settings.sources[event.source]
        self.ledger = Ledger(source, event.id, postings, outcome.effects)

    @property
    def record(self) -> Record | None:
        """The newest known state of the event's object."""
        return Record.of(self._record) if self._record else None

    @property
    def is_stale(self) -> bool:
        """Whether a newer state than this event's is known."""
        return self._place.is_stale(self._event.unchanged(), self._record)

    def fetch(self) -> Record:
        """Ask the provider for the object, and return its updated record."""
        with self._excusing_outages(), self._place.app.app_context():
            self._record = self._place.fetcher.fetch(self._event)
        return Record.of(self._record)

    def once_in(
        self, database: Engine | str, action: str, reference: object, write: Callable[[Any], object]
    ) -> bool:
        """Call `write(connection)` in a transaction that commits exactly once for this key.

        `database` is a SQLAlchemy engine or a Django alias. Return whether it ran this time.
        """

        def write_and_post(connection: Any) -> None:
            user_code.call(write, connection)
            self._commit_postings()  # Once the marker is committed, nothing would post them again.

        key = effect_key(self._event.source, action, reference)
        self._commit_postings()
        marker = markers.Marker(self._place.outside_key(key), *key, self._event.event_id)
        note = EffectNote("once_in", key.action, key.reference)
        if (earlier := markers.run_once(database, marker, write_and_post)) is not None:
            with self._excusing_outages(), self._place.app.app_context():
                note.skipped, note.done_by = True, effects.event_pk_of(key.source, earlier)
        self._effects.append(note)
        return not note.skipped

    def once(self, action: str, reference: object, act: Callable[[str], object]) -> Any:
        """Call `act(idempotency_key)` until it has succeeded once, and return its result.

        The result is stored as JSON, and every call returns it in that form.
        """
        key, now = effect_key(self._event.source, action, reference), clock.now()
        until = now + self._timeout + self._place.registry.settings.lease_seconds
        holder = self._after_postings(lambda: effects.take(key, self._event.id, now, until))
        note = EffectNote("once", key.action, key.reference)
        if holder is None:
            result = self._act(key, act, until)
        elif holder.taken_until is not None:
            self._outcome.wait = KEY_WAIT_SECONDS  # It waits even if the handler catches this.
            raise KeyTaken(key)
        else:
            result, note.skipped, note.done_by = holder.result or b"null", True, holder.event_pk
        self._effects.append(note)
        return msgspec.json.decode(result)

    def _act(self, key: EffectKey, act: Callable[[str], object], until: float) -> bytes:
        try:
            result = _as_json(user_code.call(act, self._place.outside_key(key)))
        except BaseException as error:
            persist(lambda: self._write(lambda: effects.give_back(key, until)))
            if isinstance(error, KeyTaken) and error.args == (key,):
                self._outcome.wait = 0
                raise PermanentError(
                    f"The action {key.action} is used inside itself with the same reference, "
                    "so it would wait for ever. Give the inner one another name."
                ) from None
            raise
        with self._excusing_outages():
            persist(lambda: self._write(lambda: self._complete(key, result)))
        return result

    def _complete(self, key: EffectKey, result: bytes) -> None:
        """What the action has posted is committed with its success, since it never runs again."""
        if self._postings.waiting:
            with transaction(pipelined=True):
                self._postings.write()
                effects.complete(key, self._event.id, result)
        else:
            effects.complete(key, self._event.id, result)

    @contextmanager
    def _excusing_outages(self) -> Iterator[None]:
        """Our own database is not the handler's fault. It runs again even if it catches this."""
        try:
            yield
        except (OperationalError, InternalError):  # The second is a server that only reads.
            self._outcome.uses_retry, self._outcome.wait = False, OUTAGE_WAIT_SECONDS
            raise

    def _write(self, write: Callable[[], Written]) -> Written:
        """Use the worker's own connection, whatever context or thread the handler calls from."""
        with self._postings.lock:
            return self._worker_context.run(write)

    @cached_property
    def _record(self) -> RecordState | None:
        with self._excusing_outages(), self._place.app.app_context():
            return self._place.fetcher.current(self._event)

    def _commit_postings(self) -> None:
        if self._postings.waiting or self._postings.conflicts:
            self._after_postings(lambda: None)

    def _after_postings(self, write: Callable[[], Written]) -> Written:
        """Commit the postings with `write`. If ours conflict, no further effect follows."""

        @transaction(pipelined=True)
        def both() -> Written | LedgerConflict:
            return self._postings.write().get(self._event.id) or write()

        with self._excusing_outages():
            written = self._write(both)
        if isinstance(written, LedgerConflict):
            raise written
        return written


def _as_json(result: object) -> bytes:
    """The effect has happened, so a result that JSON cannot hold must not fail it."""
    try:
        return msgspec.json.encode(result, enc_hook=_plain)
    except Exception:
        return b"null"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(value)
    convert = getattr(value, "model_dump", None) or getattr(value, "to_dict", None)
    return convert() if convert else None
