"""Finds events by the provider's ids, as someone typed or pasted them."""

import re
from collections.abc import Collection

from hookkeeper.errors import UserError
from hookkeeper.store import event_lists
from hookkeeper.text import as_key, printable

_ID = re.compile("[^\\s,;\"'\u2018\u2019\u201c\u201d\u200b\ufeff]+")
_SHOWN = 10


def find(typed: Collection[str], source: str | None) -> list[int]:
    """Return one event for each id. A text that is not an event's id is read as a list of ids."""
    known = set(event_lists.named({as_key(text) for text in typed}).values())
    wanted = {
        as_key(event_id)
        for text in typed
        for event_id in ([text] if as_key(text) in known else _ID.findall(text))
    }
    if not wanted:
        raise UserError("The list of ids is blank.")
    rows = event_lists.rows(event_lists.named(wanted)).values()
    found = [row for row in rows if source in (None, row.source)]
    if missing := sorted(wanted - {row.event_id for row in found}):
        more = f" or {len(missing) - _SHOWN:,} more of these" if missing[_SHOWN:] else ""
        raise UserError(
            f"No event{f' of {source}' if source else ''} has the id "
            f"{printable(', '.join(missing[:_SHOWN]))}{more}. "
            "Give the provider's id, such as evt_123."
        )
    if len(found) > len(wanted):
        raise UserError("Several sources have an event with one of these ids. Add --source.")
    return [row.id for row in found]
