"""What an event can be found by."""

from hookkeeper.processing.event import Event


def terms_of(event: Event) -> set[str]:
    return {event.event_id} | ({event.snapshot.id} if event.snapshot else set())
