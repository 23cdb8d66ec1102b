"""Counts every refusal, and keeps as many as a slow trickle of writes allows."""

from collections import Counter, defaultdict
from threading import Lock
from typing import NamedTuple

import msgspec

from hookkeeper import logs
from hookkeeper.processing.admission import CREDENTIALS
from hookkeeper.processing.deliveries import Delivery, client_address
from hookkeeper.processing.diagnosis import likely_cause
from hookkeeper.providers import Refusal
from hookkeeper.receiver.allowance import Allowance
from hookkeeper.settings import Settings, Source
from hookkeeper.settings.receiver import MIB
from hookkeeper.store import counters, rejections
from hookkeeper.store.database import transaction
from hookkeeper.store.rejections import NewRejection
from hookkeeper.text import clean

_KEPT_PER_SECOND = 20
_KEPT_BYTES_PER_SECOND = MIB // 4
_GITLAB_TOKEN = "x-gitlab-token"
"""It holds the secret itself."""
_HEADERS_NEVER_KEPT = CREDENTIALS | {_GITLAB_TOKEN}


class _Refused(NamedTuple):
    source: Source
    delivery: Delivery
    refusal: Refusal
    at: float


class Refusals:
    """`note` is quick and may be called anywhere. `write` does the work, in an app context."""

    def __init__(self, settings: Settings) -> None:
        self._settings, limits = settings, settings.receiver
        self._lock = Lock()
        self._tallies: Counter[tuple[str, str]] = Counter()
        self._waiting: list[_Refused] = []
        self._waiting_bytes = 0
        self._rows: dict[tuple[str, str], Allowance] = defaultdict(
            lambda: Allowance(_KEPT_PER_SECOND, limits.keep_rejections)
        )
        self._bytes: dict[str, Allowance] = defaultdict(
            lambda: Allowance(_KEPT_BYTES_PER_SECOND, limits.keep_rejection_bytes)
        )

    @property
    def has_work(self) -> bool:
        return bool(self._tallies)

    def note(self, source: Source, delivery: Delivery, refusal: Refusal, now: float) -> None:
        name = source.name
        with self._lock:
            self._tallies["rejected", name] += 1
            self._tallies[f"rejected:{refusal.gate}", name] += 1
            if refusal.drifted:
                self._tallies["drifted", name] += 1
            if not self._rows[name, refusal.gate].take():
                return
            size = len(delivery.body or b"") + sum(map(len, delivery.headers.values()))
            fits = self._waiting_bytes + size <= self._settings.receiver.max_bytes_in_flight
            if fits and self._bytes[name].take(size):
                self._waiting_bytes += size
            else:
                route = {"x-forwarded-for": delivery.headers.get("x-forwarded-for", "")[-200:]}
                delivery = Delivery(delivery.method, delivery.scheme, "", route, delivery.peer)
            # A traceback would keep the request's body alive.
            refusal = Refusal(refusal.gate, refusal.detail, refusal.status)
            self._waiting.append(_Refused(source, delivery, refusal, now))

    def write(self) -> None:
        """A failure loses these notes and nothing else: the senders have had their answers."""
        with self._lock:
            tallies, waiting = self._tallies, self._waiting
            self._tallies, self._waiting, self._waiting_bytes = Counter(), [], 0
        try:
            rows = [self._row(*refused) for refused in waiting]
            with transaction():
                rejections.add(rows)
                counters.changes().tallies.update(tallies)
        except Exception as error:
            logs.log.error("rejections were not stored", **logs.blame(error))
        lines = Counter((refused.source.name, refused.refusal.gate) for refused in waiting)
        logs.lines("rejected", ({"source": s, "gate": g, "kept": n} for (s, g), n in lines.items()))

    def _cause(self, source: Source, delivery: Delivery, refusal: Refusal, at: float) -> str | None:
        """A provider that trips over one forgery must not lose the refusals written with it."""
        try:
            return likely_cause(self._settings, source, delivery, refusal, at)
        except Exception as error:
            logs.log.error("a rejection was not explained", **logs.blame(error))
            return None

    def _row(self, source: Source, delivery: Delivery, refusal: Refusal, at: float) -> NewRejection:
        whole = delivery.body is not None
        cause = self._cause(source, delivery, refusal, at) if whole else None
        needs_token = _GITLAB_TOKEN in delivery.headers and source.provider == "gitlab"
        can_verify = whole and not needs_token and refusal.gate != "handshake"
        target, headers, body = _request_to_keep(source, delivery) if can_verify else ("", "", b"")
        return NewRejection(
            source.name,
            at,
            refusal.gate,
            refusal.status,
            clean(refusal.detail, 1000),
            cause and clean(cause, 1000),
            client_address(self._settings, delivery),
            can_verify,
            len(target) + len(headers) + len(body),
            clean(delivery.method),
            delivery.scheme,
            delivery.peer,
            target,
            headers,
            body,
        )


def _request_to_keep(source: Source, delivery: Delivery) -> tuple[str, str, bytes]:
    """Signatures stay, since they are what is verified. Secrets and tokens do not."""
    target = delivery.target if source.sender.signs_url else delivery.target.partition("?")[0]
    headers = {k: v for k, v in delivery.headers.items() if k not in _HEADERS_NEVER_KEPT}
    return clean(target, len(target)), msgspec.json.encode(headers).decode(), delivery.body or b""
