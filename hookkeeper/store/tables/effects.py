"""The keys that make effects happen once. They are never pruned."""

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped

from hookkeeper.store.tables import NEVER_REUSE_IDS, Key, Model, NumberKey, Serial


class LedgerEntry(Model):
    __tablename__ = "ledger_entries"
    __table_args__ = (
        UniqueConstraint("reference", "source", "action"),
        Index("ledger_entries_by_time", "posted_at"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    source: Mapped[str]
    action: Mapped[str]
    reference: Mapped[str]
    amount: Mapped[int]
    """In ISO 4217 minor units."""
    currency: Mapped[str]
    event_pk: Mapped[int]
    posted_at: Mapped[float]


class LedgerTotal(Model):
    """Running totals, in shards so that workers do not wait for each other."""

    __tablename__ = "ledger_totals"

    source: Mapped[Key]
    action: Mapped[Key]
    currency: Mapped[Key]
    shard: Mapped[NumberKey]
    entries: Mapped[int]
    billions: Mapped[int]
    """The total is `billions` * 10**9 + `units`: two columns, so that no sum overflows."""
    units: Mapped[int]


class Effect(Model):
    """A key of `ctx.once`."""

    __tablename__ = "effects"

    source: Mapped[Key]
    action: Mapped[Key]
    reference: Mapped[Key]
    event_pk: Mapped[int]
    taken_until: Mapped[float | None]
    """Empty once the effect has succeeded."""
    result: Mapped[bytes | None]
    """JSON."""


class Rename(Model):
    """A source's first name, from which its keys outside this database are still made."""

    __tablename__ = "renames"

    source: Mapped[Key]
    original: Mapped[str]
