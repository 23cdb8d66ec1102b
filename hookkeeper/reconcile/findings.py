"""Turns two states of one thing into a difference, or into none."""

from collections.abc import Sequence
from typing import Any

import msgspec

from hookkeeper import clock
from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis.contract import Api, Facts
from hookkeeper.providers.sameness import changed
from hookkeeper.reconcile.scratch import Brief, Held
from hookkeeper.settings.reconcile import Table
from hookkeeper.store import diffs, erasures
from hookkeeper.store.diffs import RECORDS, TABLE, Finding
from hookkeeper.store.records import RecordState
from hookkeeper.text import as_key, clean

MISSED_EVENT = "missed_event"
MISSING_LOCALLY = "missing_locally"
MISSING_AT_PROVIDER = "missing_at_provider"
FIELDS_DIFFER = "fields_differ"


class Sides(msgspec.Struct):
    provider: dict[str, Any] | None
    local: dict[str, Any] | None
    """None for a side that does not have the thing at all."""
    changed: list[str] = []
    money: dict[str, list[int | None]] = {}
    """The fields that are money, on each side, in ISO 4217 minor units."""
    local_currency: str | None = None

    def stored(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def read(cls, stored: str) -> "Sides":
        return msgspec.json.decode(stored, type=cls)


def report(source: str, run_id: int, found: Sequence[Finding]) -> None:
    """Store the findings, without the values of anyone who has been erased."""
    if not found:
        return
    erased, kept = erasures.load(), []
    for finding in found:
        if erased.mentioned_in(f"{finding.subject_id} {finding.sides}"):
            sides = Sides.read(finding.sides)
            blank = Sides(sides.provider and {}, sides.local and {}, sides.changed)
            finding = finding._replace(sides=blank.stored())
        kept.append(finding)
    diffs.note(source, run_id, kept, clock.now())


def is_blank(record: RecordState) -> bool:
    """Whether its data was erased or has passed its retention, which leaves only its status."""
    return record.data is None and not record.deleted


def facts_of(api: Api, record: RecordState | None) -> Facts | None:
    if record is None or record.deleted or record.data is None:
        return None
    return api.facts(record.type, msgspec.json.decode(record.data))


def facts_at_provider(api: Api, state: Snapshot) -> Facts | None:
    return None if state.deleted or state.data is None else api.facts(state.type, state.data)


def of_record(api: Api, state: Snapshot, record: RecordState | None) -> Finding | None:
    theirs, ours = facts_at_provider(api, state), facts_of(api, record)
    sides = Sides(theirs.fields if theirs else None, ours.fields if ours else None)
    if record and is_blank(record):
        sides = Sides({"status": state.status} if theirs else None, {"status": record.status})
    sides.local_currency = ours.currency if ours else None
    subject = RECORDS, state.type, state.type, as_key(state.id), state.account
    return _finding(api, *subject, sides, theirs or ours)


def of_row(
    api: Api, table: Table, id: str, brief: Brief | None, held: Held | None
) -> Finding | None:
    if held is None and brief and not table.needs_row(brief.status):
        return None
    if brief and held and held.copies == 1 and not changed(brief.values, held.row.values):
        return None  # Nearly every row ends here.
    theirs = brief and brief.values
    sides = Sides(theirs, held and held.row.values)
    if theirs is not None and held and held.copies > 1:
        sides = Sides(theirs | {"rows": 1}, held.row.values | {"rows": held.copies})
    priced = row_facts(api, table, held, brief) if held else None
    sides.local_currency = priced.currency if priced else None
    subject = TABLE, table.label, table.object, id, brief and brief.account
    return _finding(api, *subject, sides, brief or priced)


def row_facts(api: Api, table: Table, held: Held, brief: Brief | None) -> Facts:
    """A row with no currency of its own is taken to be in the object's."""
    values = {"currency": brief and brief.currency} | held.row.values
    facts = api.facts(table.object, values)
    return Facts({}, None, facts.amount and facts.amount * held.copies, facts.currency)


def _finding(
    api: Api,
    against: str,
    place: str,
    type: str,
    id: str,
    account: str | None,
    sides: Sides,
    priced: Facts | Brief | None,
) -> Finding | None:
    if sides.provider is not None and sides.local is not None:
        sides.changed = changed(sides.provider, sides.local)
        if not sides.changed:
            return None
        kind = FIELDS_DIFFER
    elif sides.provider is None and sides.local is None:
        return None
    else:
        kind = MISSING_LOCALLY if sides.local is None else MISSING_AT_PROVIDER
    currency = priced.currency if priced else None
    pairs = (sides.provider or {}, currency), (sides.local or {}, sides.local_currency or currency)
    for name in pairs[0][0] | pairs[1][0]:
        amounts = [api.money(type, name, side.get(name), code or "") for side, code in pairs]
        if amounts != [None, None]:
            sides.money[name] = amounts
    amount = _in_question(sides, priced.amount if priced else None)
    account, currency = account and clean(account), currency and clean(currency)
    return Finding(
        against, place, id, kind, type, account, type, id, sides.stored(), amount, currency
    )


def _in_question(sides: Sides, whole: int | None) -> int | None:
    """The whole amount, unless only amounts differ, or only what has nothing to do with money."""
    if not sides.changed or any(n.endswith(("status", "currency", "rows")) for n in sides.changed):
        return whole
    pairs = [sides.money[name] for name in sides.changed if name in sides.money]
    return min(max((abs((a or 0) - (b or 0)) for a, b in pairs), default=0), 2**63 - 1) or None
