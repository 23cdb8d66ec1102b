"""The ledger and the audit log as they are shown: masked, in pages, replies and exports alike."""

from types import SimpleNamespace
from typing import Any

from hookkeeper.dashboard.veil import masked_texts
from hookkeeper.store import browsing
from hookkeeper.store.browsing import Slice

_MORE = 500


def ledger(limit: int, before: int | None, /, **filters: str) -> Slice[Any]:
    part: Slice[Any] = browsing.ledger(limit, before, **filters)
    masked = masked_texts((entry.event_pk, entry.reference) for entry in part.rows)
    return part._replace(
        rows=[_copy(e, reference=masked[e.event_pk, e.reference]) for e in part.rows]
    )


def audit(limit: int, before: int | None, /, *, q: str = "", **filters: str) -> Slice[Any]:
    """A search matches only what is shown, or it could spell out what is masked."""
    rows: list[Any] = []
    for size in (limit, *[_MORE] * (browsing.LOOK_AT // _MORE)):
        part = browsing.audit(size, before, q=q, **filters)
        masked = masked_texts((entry.event_pk, entry.detail) for entry in part.rows)
        for entry in part.rows:
            # A reason or a note may name a customer. An owner is a colleague.
            is_owner = entry.action == "assign"
            detail = entry.detail if is_owner else masked[entry.event_pk, entry.detail]
            shown = (entry.target, entry.actor, entry.action, detail or "")
            if any(q.lower() in text.lower() for text in shown):
                rows.append(_copy(entry, detail=detail or None))
        if len(rows) > limit:
            return Slice(rows[:limit], rows[limit - 1].id)
        if len(rows) == limit or part.stopped_early or not part.next:
            return part._replace(rows=rows)
        before = part.next
    return Slice(rows, before, stopped_early=True)


def _copy(entry: Any, **changes: str | None) -> SimpleNamespace:
    """Changing the entry itself would change it in the database."""
    names = entry.__mapper__.columns.keys()
    columns = {name: getattr(entry, name) for name in names}
    return SimpleNamespace(**columns | changes)
