"""Ledger entries, unique on source, action and reference."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from hookkeeper.store import counters, sql
from hookkeeper.store.database import db
from hookkeeper.store.effects import EffectKey
from hookkeeper.store.tables.effects import LedgerEntry

_BILLION = 10**9


class Entry(NamedTuple):
    source: str
    action: str
    reference: str
    amount: int
    currency: str
    event_pk: int
    posted_at: float


class Total(NamedTuple):
    currency: str
    entries: int
    amount: int


class _Addition(NamedTuple):
    source: str
    action: str
    currency: str
    shard: int
    entries: int
    billions: int
    units: int


def read_ahead(entries: Iterable[Entry]) -> None:
    sql.read_ahead("ledger_entries", EffectKey, (entry[:3] for entry in entries))


def post(entries: Sequence[Entry]) -> list[Entry | None]:
    """Return, for each entry, None if it was posted, or else the earlier one with its key."""
    first_of_each = {entry[:3]: entry for entry in reversed(entries)}
    rows = sql.insert(
        "ledger_entries",
        sorted(first_of_each.values()),
        "ON CONFLICT (reference, source, action) DO NOTHING RETURNING source, action, reference",
    )
    posted = {key: first_of_each.pop(key) for key in map(tuple, rows)}
    _add_to_totals(list(posted.values()))
    rows = sql.over(
        list(first_of_each.values()),
        f"""SELECT {", ".join(f"earlier.{name}" for name in Entry._fields)}
        FROM given JOIN ledger_entries earlier USING (source, action, reference)""",
    )
    earlier = {tuple(row[:3]): Entry(*row) for row in rows} | posted
    return [None if earlier[entry[:3]] is entry else earlier[entry[:3]] for entry in entries]


def _add_to_totals(entries: Sequence[Entry]) -> None:
    counts: Counter[tuple[str, str, str]] = Counter()
    sums: Counter[tuple[str, str, str]] = Counter()
    for entry in entries:
        counts[key := (entry.source, entry.action, entry.currency)] += 1
        sums[key] += entry.amount
    sql.insert(
        "ledger_totals",
        [
            _Addition(*key, counters.shard(), counts[key], *divmod(sums[key], _BILLION))
            for key in sorted(counts)
        ],
        """ON CONFLICT (source, action, currency, shard) DO UPDATE SET
        entries = ledger_totals.entries + excluded.entries,
        billions = ledger_totals.billions + excluded.billions,
        units = ledger_totals.units + excluded.units""",
    )


def totals(source: str | None = None, action: str | None = None) -> list[Total]:
    rows = sql.run(
        """SELECT currency, sum(entries), sum(billions), sum(units) FROM ledger_totals
        WHERE :source IN ('', source) AND :action IN ('', action)
        GROUP BY currency ORDER BY currency""",
        source=source or "",
        action=action or "",
    )
    return [
        Total(currency, int(entries), int(billions) * _BILLION + int(units))
        for currency, entries, billions, units in rows
    ]


def newest(limit: int, before: int | None = None, **equal: str | None) -> Sequence[LedgerEntry]:
    """Return a page of entries, filtered on any of source, action, reference and currency."""
    query = select(LedgerEntry).filter_by(**{name: value for name, value in equal.items() if value})
    if before is not None:
        query = query.where(LedgerEntry.id < before)
    return db.session.scalars(query.order_by(LedgerEntry.id.desc()).limit(limit)).all()
