"""A difference as people read it, with personal values masked."""

from typing import Any

from hookkeeper import clock
from hookkeeper.masking import mask_field, mask_text
from hookkeeper.reconcile.findings import MISSED_EVENT, MISSING_AT_PROVIDER, MISSING_LOCALLY, Sides
from hookkeeper.settings import current_settings
from hookkeeper.store.diffs import RECORDS, TABLE
from hookkeeper.store.tables.reconciliation import Diff


def state_of(diff: Diff) -> str:
    if diff.accepted_at is not None and diff.closed_at in (None, diff.accepted_at):
        return "accepted"
    if diff.closed_at is None:
        return "open"
    return "repaired" if diff.repaired else "gone"


def explain(diff: Diff) -> str:
    """Say what was found and what has been done about it."""
    is_open = state_of(diff) in ("open", "accepted")
    if diff.kind == MISSED_EVENT:
        if not diff.repaired:
            return (
                "This event never reached us, and no handler ran for it. The provider no longer "
                "has its payload, or it is about a person who has since been erased."
            )
        then = "has not finished" if diff.closed_at is None else "has finished"
        return f"This event never reached us. It was backfilled, and {then}."
    ours = "our record" if diff.against == RECORDS else f"the table {diff.place}"
    found = {
        MISSING_LOCALLY: f"The provider has this {diff.type}, and "
        + ("we had no record of it." if diff.against == RECORDS else f"{ours} has no row for it."),
        MISSING_AT_PROVIDER: f"The provider confirms that it does not have this {diff.type}.",
    }.get(diff.kind) or (
        f"The provider and {ours} differ in {', '.join(Sides.read(diff.sides).changed)}."
    )
    if diff.against == TABLE:
        return found
    if not diff.repaired:
        return f"{found} The record claims to be newer, so it was left alone."
    unhandled = " No event brought this, so no handler ran for it." if is_open else ""
    return f"{found} The record was repaired.{unhandled}"


def masked_sides(diff: Diff) -> Sides:
    sides, extra = Sides.read(diff.sides), current_settings().dashboard.mask
    for values in (sides.provider or {}, sides.local or {}):
        for name in values:
            values[name] = mask_field(name, values[name], extra)
    return sides


def diff_as_json(diff: Diff) -> dict[str, Any]:
    sides = masked_sides(diff)
    return {
        "kind": diff.kind,
        "id": mask_text(diff.subject_id) if "@" in diff.subject_id else diff.subject_id,
        "against": diff.against,
        "number": diff.id,
        "source": diff.source,
        "type": diff.type,
        "table": diff.place if diff.against == TABLE else None,
        "state": state_of(diff),
        "repaired": diff.repaired,
        "explanation": explain(diff),
        "provider": sides.provider,
        "local": sides.local,
        "changed": sides.changed,
        "amount": diff.amount,
        "currency": diff.currency,
        "account": diff.account,
        "event": diff.event_pk,
        "assignee": diff.assignee,
        "first_seen": iso(diff.first_seen_at),
        "last_seen": iso(diff.last_seen_at),
        "closed_at": iso(diff.closed_at),
    }


def iso(moment: float | None) -> str | None:
    return None if moment is None else clock.as_datetime(moment).isoformat(timespec="seconds")
