"""Counts and sums of both sides, for each type and currency."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any, Protocol


class Priced(Protocol):
    @property
    def amount(self) -> int | None: ...
    @property
    def currency(self) -> str | None: ...


@dataclass(slots=True)
class Total:
    type: str
    currency: str
    """Empty for what has no amount."""
    provider_count: int = 0
    provider_amount: int = 0
    local_count: int = 0
    local_amount: int = 0


class Totals:
    def __init__(self, stored: Iterable[list[Any]] = ()) -> None:
        self._totals: dict[tuple[str, str], Total] = {}
        for type, currency, *figures in stored:
            total = self._total(type, currency)
            total.provider_count += figures[0]
            total.provider_amount += figures[1]
            total.local_count += figures[2]
            total.local_amount += figures[3]

    def add(self, type: str, theirs: Priced | None, ours: Priced | None) -> None:
        if theirs:
            total = self._total(type, _currency(theirs))
            total.provider_count += 1
            total.provider_amount += theirs.amount or 0
        if ours:
            total = self._total(type, _currency(ours))
            total.local_count += 1
            total.local_amount += ours.amount or 0

    def rows(self) -> list[Total]:
        return [self._totals[key] for key in sorted(self._totals)]

    def stored(self) -> list[list[Any]]:
        return [list(astuple(total)) for total in self.rows()]

    def _total(self, type: str, currency: str) -> Total:
        if (type, currency) not in self._totals:
            self._totals[type, currency] = Total(type, currency)
        return self._totals[type, currency]


def _currency(priced: Priced) -> str:
    return "" if priced.amount is None else priced.currency or ""
