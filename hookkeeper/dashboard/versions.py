"""The events about a record, and what each of them changed."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from hookkeeper.dashboard import tree
from hookkeeper.dashboard.veil import Veil
from hookkeeper.masking import LABELS
from hookkeeper.operations import payloads, superseded
from hookkeeper.operations.event_filter import LOOK_AT
from hookkeeper.processing.event import Event
from hookkeeper.processing.records import state_of
from hookkeeper.store import event_lists, terms
from hookkeeper.store.browsing import Slice
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.event_order import START
from hookkeeper.store.tables.records import Record

_FEWEST, _PAGE_BYTES = 2, 250_000
"""A page of large events is shorter."""
_ABSENT = (None, None)


class Version(NamedTuple):
    event: EventRow
    changes: list[tuple[str, Any, Any]] | None = None
    """Each path, with its old and new value. None if there is nothing to compare with."""
    has_state: bool = False
    is_cut: bool = False
    """Whether only the start of the states was compared."""


def of(record: Record, veil: Veil, limit: int, before: int | None) -> Slice[Version]:
    """Newest first."""
    rows, further = events_about(record.source, record.object_id, before)
    about = [row for row in rows if row.object_type == record.type]
    limit = min(
        limit, max(_FEWEST, bisect(list(accumulate(row.size for row in about)), _PAGE_BYTES))
    )
    # One more than is shown, for the oldest on the page to be compared with.
    versions = [v for v in _versions(about[: limit + 1], record, veil) if v.event in about[:limit]]
    if about[limit:]:
        return Slice(versions[::-1], about[limit - 1].id)
    return Slice(versions[::-1], further, further is not None)


def events_about(
    source: str, object_id: str, before: int | None = None
) -> tuple[list[EventRow], int | None]:
    """Return the newest events about an object and, if it stopped early, where to go on."""
    mentions = terms.mentions([object_id], before or START.id, LOOK_AT)
    rows = sorted(event_lists.rows(mentions).values(), reverse=True)
    about = [row for row in rows if (row.source, row.object_id) == (source, object_id)]
    return about, mentions[-1] if len(mentions) == LOOK_AT else None


def _versions(rows: Sequence[EventRow], record: Record, veil: Veil) -> list[Version]:
    """Compare each state with the one before it in the provider's order, not that of arrival."""
    states, fields = {}, {}
    compared = [row.id for row in rows if row.is_trusted and not payloads.is_large(row)]
    for event in payloads.read(compared):
        if event.snapshot and event.snapshot.data:
            states[event.id] = state_of(event.source, replace(event.snapshot, data={}))
            fields[event.id] = _Fields(event, veil)
    order = superseded.order_of(record.source) if states else None
    newer = {
        pk: sum(order.is_stale(state, other) for other in states.values() if order)
        for pk, state in states.items()
    }

    versions: list[Version] = []
    earlier = None
    for row in sorted(rows, key=lambda r: (r.created_at or 0, -newer.get(r.id, 0), r.id)):
        now = fields.get(row.id)
        if earlier and now:
            versions.append(Version(row, now.since(earlier), True, now.is_cut or earlier.is_cut))
        else:
            versions.append(Version(row, None, bool(now)))
        earlier = now or earlier
    return versions


class _Fields:
    def __init__(self, event: Event, veil: Veil) -> None:
        start, self.is_cut = tree.shortened(event.object)
        pairs = zip(tree.leaves(start), tree.leaves(veil.data(start)), strict=True)
        self._by_path = {path: (value, shown) for (_, value), (path, shown) in pairs}
        self._veil, self._unread = veil, event.unchanged() if self.is_cut else None

    def since(self, earlier: "_Fields") -> list[tuple[str, Any, Any]]:
        """Compare the values as they are, and return them as they are shown."""
        old, new = earlier._by_path, self._by_path
        paths = [p for p in new | old if old.get(p, _ABSENT)[0] != new.get(p, _ABSENT)[0]]
        paths.sort(key=lambda path: (path != "status", path.count(".")))
        return [(path, earlier._shown(path), self._shown(path)) for path in paths]

    def _shown(self, path: str) -> Any:
        """Text can quote a name from the part that was cut, which is read only for that."""
        shown = self._by_path.get(path, _ABSENT)[1]
        if not (self.is_cut and isinstance(shown, str)) or path.rpartition(".")[2] in LABELS:
            return shown
        if self._unread:
            self._veil.learn(self._unread.object)
            self._unread = None
        return self._veil.label(shown)
