"""Counts kept in the transactions that change them. Shards keep writers out of each other's way."""

from sqlalchemy.orm import Mapped

from hookkeeper.store.tables import CLUSTERED, Key, Model, NumberKey


class EventCount(Model):
    __tablename__ = "event_counts"
    __table_args__ = (CLUSTERED,)

    state: Mapped[Key]
    source: Mapped[Key]
    type: Mapped[Key]
    cause: Mapped[Key]
    shard: Mapped[NumberKey]
    count: Mapped[int]


class Tally(Model):
    """How often something happened in one period."""

    __tablename__ = "tallies"
    __table_args__ = (CLUSTERED,)

    span: Mapped[NumberKey]
    """The period's length in seconds, or 0 for all time."""
    metric: Mapped[Key]
    start: Mapped[NumberKey]
    source: Mapped[Key]
    shard: Mapped[NumberKey]
    count: Mapped[int]
