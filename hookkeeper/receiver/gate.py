"""What happens to a delivery, whichever server brought it."""

from collections.abc import Sequence

from flask import Flask

from hookkeeper import logs
from hookkeeper.processing.deliveries import Delivery, judge
from hookkeeper.providers import Refusal, Reply
from hookkeeper.receiver.allowance import Allowance
from hookkeeper.receiver.refusals import Refusals
from hookkeeper.settings import Settings, Source
from hookkeeper.store import inbox
from hookkeeper.store.database import transaction
from hookkeeper.store.inbox import Arrival
from hookkeeper.store.states import HELD

_RETRY = (("retry-after", "5"),)
UNKNOWN_SOURCE = Reply(404, b"There is no such source.\n")
NOT_STORED = Reply(503, b"The delivery was not stored.\n", headers=_RETRY)

CUT_SHORT = "The connection closed before the body was complete."

_BURST_SECONDS = 10
_GENERIC_REASONS = {
    408: b"The request took too long to arrive.\n",
    413: b"The body is too large.\n",
    429: b"Too many deliveries. Try again later.\n",
    431: b"The headers are too large.\n",
    503: b"Try again later.\n",
}


class Gate:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.refusals = Refusals(settings)
        self._rates = {
            name: Allowance(rate, max(1, rate * _BURST_SECONDS))
            for name, source in settings.sources.items()
            if (rate := source.rate_per_second)
        }

    def judge(self, source: Source, delivery: Delivery, now: float) -> tuple[Reply, list[Arrival]]:
        """Return the answer to give once the arrivals are committed, or raise Refusal."""
        reply, arrivals = judge(self.settings, source, delivery, now)
        if source.rate_per_second and arrivals and not self._rates[source.name].has():
            detail = f"It is authentic, but over {source.rate_per_second:g} new events a second."
            raise Refusal("rate", detail, source.sender.busy_status)
        return reply, arrivals

    def commit(self, arrivals: Sequence[Arrival]) -> None:
        inbox.read_ahead(arrivals)
        with transaction(pipelined=True):
            stored = list(zip(arrivals, inbox.store(arrivals), strict=True))
        logs.lines(
            "received",
            (
                {"source": a.event.source, "event_id": a.event.event_id, "duplicate": pk is None}
                for a, pk in stored
            ),
        )
        # Only new events count, so neither forgeries nor replays can use up a source's rate.
        for arrival, pk in stored if self._rates else ():
            if pk and arrival.event.state != HELD and arrival.event.source in self._rates:
                self._rates[arrival.event.source].spend()


def gate_of(app: Flask) -> Gate:
    if "gate" not in app.extensions:
        app.extensions["gate"] = Gate(app.config["SETTINGS"])
    gate: Gate = app.extensions["gate"]
    return gate


def check_size(limit: int, size: int) -> None:
    if size > limit:
        detail = f"The body has at least {size:,} bytes, and max_body_bytes is {limit:,}."
        raise Refusal("size", detail, 413)


def refuse(refusal: Refusal) -> Reply:
    """The sender learns nothing that would help to forge a delivery."""
    text = _GENERIC_REASONS.get(refusal.status, b"The delivery was refused.\n")
    return Reply(refusal.status, text, headers=_RETRY if refusal.status in (429, 503) else ())
