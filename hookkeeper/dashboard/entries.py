"""The ledger and the audit log as they are shown: masked, in pages, replies and exports alike."""

from collections.abc import Sequence
from itertools import takewhile
from types import SimpleNamespace
from typing import Any

from hookkeeper.dashboard.veil import masked_texts, masked_words
from hookkeeper.masking import mask_text
from hookkeeper.store import browsing
from hookkeeper.store.browsing import Slice
from hookkeeper.store.tables.desk import AuditEntry

_MORE = 500
_UNTYPED = frozenset(
    """add-user admit-rejection bulk-cancel cancel-reconcile change-email change-role create-token
    import prune recheck-diff reconcile remove-user reveal revoke-token sign-in try-one""".split()  # noqa: SIM905
)
"""The actions whose detail Hookkeeper writes. Any other's may hold a person's own words."""


def ledger(limit: int, before: int | None, /, **filters: str) -> Slice[Any]:
    """A page is short where its events' payloads, which masking must read, are large."""
    part = browsing.ledger(limit, before, **filters)
    masked = masked_texts((entry.event_pk, entry.reference) for entry in part.rows)
    done = takewhile(lambda entry: (entry.event_pk, entry.reference) in masked, part.rows)
    rows = [_copy(entry, reference=masked[entry.event_pk, entry.reference]) for entry in done]
    if 0 < len(rows) < len(part.rows):
        return Slice(rows, rows[-1].id)
    return Slice(rows, part.next, part.stopped_early)


def audit(limit: int, before: int | None, /, *, q: str = "", **filters: str) -> Slice[Any]:
    """A search matches only what is shown, or it could spell out what is masked."""
    rows: list[Any] = []
    for size in (limit, *[_MORE] * (browsing.LOOK_AT // _MORE)):
        part = browsing.audit(size, before, q=q, **filters)
        for entry in shown(part.rows):
            texts = (entry.target, entry.actor, entry.action, entry.detail or "")
            if any(q.lower() in text.lower() for text in texts):
                rows.append(entry)
        if len(rows) > limit:
            return Slice(rows[:limit], rows[limit - 1].id)
        if len(rows) == limit or part.stopped_early or not part.next:
            return part._replace(rows=rows)
        before = part.next
    return Slice(rows, before, stopped_early=True)


def shown(entries: Sequence[AuditEntry]) -> list[Any]:
    details = {entry.id: entry.detail for entry in entries}
    words = {}
    for entry in entries:
        if not entry.detail or entry.action == "assign":  # An owner is a colleague.
            continue
        if entry.action in _UNTYPED:
            details[entry.id] = mask_text(entry.detail)
        else:
            words[entry.id] = (entry.event_pk, entry.detail)
    details.update(zip(words, masked_words(list(words.values())), strict=True))
    return [_copy(entry, detail=details[entry.id]) for entry in entries]


def _copy(entry: Any, **changes: str | None) -> SimpleNamespace:
    """Changing the entry itself would change it in the database."""
    names = entry.__mapper__.columns.keys()
    columns = {name: getattr(entry, name) for name in names}
    return SimpleNamespace(**columns | changes)
