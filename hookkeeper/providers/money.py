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
_DECIMAL = re.compile(r"(-?[0-9]{1,18})(?:\.([0-9]{1,18}))?")

Money = tuple[int, str] | tuple[None, None]
NO_MONEY = (None, None)


def exponent(currency: str) -> int:
    """Return the number of decimal places that ISO 4217 gives an upper-case currency code."""
    return _EXPONENTS.get(currency, 2)


def from_minor_units(amount: Any, currency: Any, exponents: Mapping[str, int]) -> Money:
    """`exponents` has the currencies in which the sender departs from ISO 4217."""
    if (code := _code(currency)) is None:
        return NO_MONEY
    if type(amount) is str and (match := _DECIMAL.fullmatch(amount)) and not match[2]:
        amount = int(amount)
    if type(amount) is not int:
        return NO_MONEY
    return _shifted(amount, exponent(code) - exponents[code] if code in exponents else 0, code)


def from_decimal(amount: Any, currency: Any) -> Money:
    """Read an amount such as "10.50"."""
    code = _code(currency)
    match = _DECIMAL.fullmatch(str(amount)) if type(amount) in (str, int, float) else None
    if code is None or match is None:
        return NO_MONEY
    whole, fraction = match.groups("")
    return _shifted(int(whole + fraction), exponent(code) - len(fraction), code)


def _code(currency: Any) -> str | None:
    if type(currency) is str and len(currency) == 3 and currency.isascii() and currency.isalpha():
        return currency.upper()
    return None


def _shifted(amount: int, places: int, code: str) -> Money:
    """An amount that minor units cannot hold exactly is unknown, not rounded."""
    amount, rest = (amount * 10**places, 0) if places >= 0 else divmod(amount, 10**-places)
    return NO_MONEY if rest or abs(amount) >= 2**63 else (amount, code)
