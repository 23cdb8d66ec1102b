"""Judges a delivery and commits it, whichever server brought it."""

from collections.abc import Sequence

from hookkeeper import logs
from hookkeeper.processing import admission
from hookkeeper.providers import Refusal, Reply, Request
from hookkeeper.settings import Source
from hookkeeper.store import counters, inbox
from hookkeeper.store.database import transaction
from hookkeeper.store.inbox import Arrival

UNKNOWN_SOURCE = Reply(404, b"There is no such source.\n")
WRONG_METHOD = Reply(405, b"Send webhooks with POST.\n", headers=(("allow", "POST"),))
NOT_STORED = Reply(503, b"The delivery was not stored.\n", headers=(("retry-after", "5"),))


def judge(source: Source, request: Request, now: float) -> tuple[Reply, list[Arrival]]:
    """Return the answer to give once the arrivals are committed, or raise Refusal."""
    sender, headers = source.sender, request.headers
    if reply := sender.probe(request):
        return reply, []
    if request.method != "POST":
        return WRONG_METHOD, []
    secret = sender.verify(request, now)
    arrivals = []
    for body in sender.split(request):
        payload = admission.parse(source, body, headers)
        if reply := sender.handshake(request, payload, secret):
            return reply, []
        arrivals.append(admission.admit(source, body, headers, payload, now, secret=secret))
    return sender.acknowledgement(request), arrivals


def check_size(source: Source, size: int) -> None:
    if size > source.max_body_bytes:
        raise Refusal("size", f"The body is over the limit of {source.max_body_bytes} bytes.", 413)


def refuse(refusal: Refusal) -> Reply:
    """The sender learns nothing that would help to forge a delivery."""
    text = b"The body is too large.\n" if refusal.status == 413 else b"The delivery was refused.\n"
    return Reply(refusal.status, text)


def commit(arrivals: Sequence[Arrival], rejected_sources: Sequence[str] = ()) -> None:
    with transaction():
        pks = inbox.store(arrivals)
        counters.changes().tallies.update(("rejected", source) for source in rejected_sources)
    logs.lines(
        "received",
        (
            {"source": a.event.source, "event_id": a.event.event_id, "duplicate": pk is None}
            for a, pk in zip(arrivals, pks, strict=True)
        ),
    )
