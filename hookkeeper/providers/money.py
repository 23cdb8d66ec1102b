"""Converts senders' amounts to ISO 4217 minor units."""

import re
from collections.abc import Mapping
from typing import Any

_EXPONENTS = {
    code: digits
    for digits, codes in {
        0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
        3: "BHD IQD JOD KWD LYD OMR TND",
        4: "CLF UYW",
    }.items()
    for code in codes.split()
}
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_DECIMAL = re.compile(
    r"(?=-?\.?[0-9])(-?[0-9]{0,18})(?:\.([0-9]{1,40}))?(?:[eE]([+-]?[0-9]{1,2}))?"
)

Money = tuple[int, str] | tuple[None, None]
NO_MONEY = (None, None)


def exponent(currency: str) -> int:
    """Return the number of decimal places that ISO 4217 gives an upper-case currency code."""
    return _EXPONENTS.get(currency, 2)


def from_minor_units(amount: Any, currency: Any, exponents: Mapping[str, int]) -> Money:
    """`exponents` has the currencies in which the sender departs from ISO 4217."""
    if (code := _code(currency)) is None:
        return NO_MONEY
    if type(amount) is str and _INTEGER.fullmatch(amount):
        amount = int(amount)
    if type(amount) is not int:
        return NO_MONEY
    return _money(_shifted(amount, exponent(code) - exponents.get(code, exponent(code))), code)


def from_decimal(amount: Any, currency: Any) -> Money:
    """Read an amount such as "10.50", ".5" or "0E-8"."""
    code = _code(currency)
    return _money(as_integer(amount, exponent(code)), code) if code else NO_MONEY


def as_integer(number: Any, places: int = 0) -> int | None:
    """Move a decimal number's point to the right. A NUMERIC column gives "2500.00" for 2500."""
    match = _DECIMAL.fullmatch(str(number)) if type(number) in (str, int, float) else None
    if match is None:
        return None
    whole, fraction, power = match.groups("")
    return _shifted(int(whole + fraction), places + int(power or 0) - len(fraction))


def _code(currency: Any) -> str | None:
    if type(currency) is str and len(currency) == 3 and currency.isascii() and currency.isalpha():
        return currency.upper()
    return None


def _shifted(amount: int, places: int) -> int | None:
    """An amount that minor units cannot hold exactly is unknown, not rounded."""
    amount, rest = (amount * 10**places, 0) if places >= 0 else divmod(amount, 10**-places)
    return None if rest else amount


def _money(amount: int | None, code: str) -> Money:
    return NO_MONEY if amount is None or abs(amount) >= 2**63 else (amount, code)
