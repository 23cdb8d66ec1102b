"""Binds signed bytes to the first event that came with them. Like event ids, seals stay."""

from collections.abc import Sequence
from typing import NamedTuple

from hookkeeper.providers import Seal
from hookkeeper.store import sql
from hookkeeper.text import digest


class Claim(NamedTuple):
    source: str
    event_id: str
    at: float
    seal: Seal


class _Row(NamedTuple):
    digest: bytes
    source: str
    event_id: str
    seen_at: float


def claim(claims: Sequence[Claim]) -> list[str | None]:
    """Return, for each, the id of the earlier event that it may be a replay of."""
    keyed = [(c, _keys(c.seal)) for c in claims]
    rows = {
        (key, c.source): _Row(key, c.source, c.event_id, c.at)
        for c, keys in reversed(keyed)
        for key in keys
    }
    # The update changes nothing. It makes the row's owner known, whoever inserted it and when.
    found = sql.insert(
        "seals",
        sorted(rows.values()),
        """ON CONFLICT (digest, source) DO UPDATE SET seen_at = seals.seen_at
        RETURNING digest, source, event_id, seen_at""",
    )
    owners = {(key, source): (event_id, seen_at) for key, source, event_id, seen_at in found}

    def earlier(c: Claim, keys: tuple[bytes, bytes]) -> str | None:
        (first, first_at), (same_topic, _) = [owners[key, c.source] for key in keys]
        if same_topic != c.event_id:
            return str(same_topic)
        in_time = abs(c.at - first_at) < c.seal.shared_for
        return None if first == c.event_id or in_time else str(first)

    return [earlier(*pair) for pair in keyed]


def _keys(seal: Seal) -> tuple[bytes, bytes]:
    """For the bytes alone, and for the bytes under their topic."""
    alone = seal.digest[:16]
    return alone, digest(alone.hex(), seal.topic) if seal.topic else alone
