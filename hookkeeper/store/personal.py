"""Where personal data can be in each table, and what is left once it is erased.

A test fails for any table that is in neither list.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

ERASED = "[erased]"
NO_SIDES = '{"provider":{},"local":{}}'


@dataclass(frozen=True)
class Place:
    table: str
    label: str
    searched: tuple[str, ...]
    becomes: Mapping[str, Any] | None
    """The values that an erased row gets, or None to delete it."""
    belongs_by: tuple[str, ...] = ()
    """Columns that make a row the person's by naming their event, object or diff."""


PAYLOADS = Place("payloads", "Events", ("headers", "body"), None)
_DETAILS = ("error", "traceback", "reply", "effects")
PLACES = (
    PAYLOADS,
    Place(
        "events", "Reasons and ids", ("reason", "object_id"), {"reason": None, "object_id": None}
    ),
    Place("attempts", "Errors and replies", _DETAILS, dict.fromkeys(_DETAILS)),
    Place("causes", "Failure groups", ("message",), {"message": ERASED}),
    Place(
        "records",
        "Records",
        ("object_id", "url", "data"),
        {"data": None, "url": None},
        ("event_pk",),
    ),
    Place("effects", "Stored results", ("reference", "result"), {"result": None}, ("event_pk",)),
    Place(
        "diffs", "Diffs", ("subject_id", "sides"), {"sides": NO_SIDES}, ("event_pk", "object_id")
    ),
    Place("diff_remarks", "Notes on diffs", ("text",), {"text": ERASED}, ("diff_id",)),
    Place("sign_offs", "Notes on days", ("note",), {"note": ERASED}),
    Place("audit_log", "Notes and reasons", ("detail",), {"detail": ERASED}, ("event_pk",)),
    Place("bulk_runs", "Bulk actions", ("scope", "reason"), {"scope": ERASED, "reason": ERASED}),
    Place("bulk_items", "Bulk results", ("outcome",), {"outcome": ERASED}),
    Place("run_slips", "Unfinished comparisons", ("body",), None),
    Place("tasks", "Tasks", ("arguments", "checkpoint", "error"), None),
    Place("rejections", "Rejected deliveries", ("target", "headers", "body"), None),
)

KEPT_KEYS = {"ledger_entries": "reference", "effects": "reference", "records": "object_id"}
"""These can name a person, and stay: without them an effect could repeat."""

IMPERSONAL = frozenset(
    (
        # Counts, hashes and the state of the work.
        *("duplicates", "erasures", "event_counts", "failures", "inbox", "ledger_totals", "seals"),
        *("tallies", "chore_runs", "lanes", "processes", "renames", "steps", "terms"),
        "ledger_entries",  # Amounts, under a key that is kept.
        # Our own words.
        *("alerts", "notifications", "run_parts", "runs"),
        # The team's accounts, which `hookkeeper users remove` ends.
        *("cookie_name", "guesses", "links", "sessions", "tokens", "users"),
    )
)
