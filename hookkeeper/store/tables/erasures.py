from sqlalchemy.orm import Mapped

from hookkeeper.store.tables import Model, NumberKey


class Erasure(Model):
    """The hash of an email address or a customer id whose data must not be fetched again."""

    __tablename__ = "erasures"

    fingerprint: Mapped[NumberKey]
    length: Mapped[int]
    """Only words of a length that was erased need hashing."""
    at: Mapped[float]
