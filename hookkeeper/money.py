"""Shows amounts, which are kept in ISO 4217 minor units."""

from decimal import Context, Decimal, localcontext

from hookkeeper.providers.money import exponent

_EXACT = Context(prec=60)


def as_decimal(amount: int, currency: str) -> Decimal:
    return Decimal(amount).scaleb(-exponent(currency.upper()), _EXACT)


def format_money(amount: int, currency: str) -> str:
    """Return, say, "€49.00", "¥4,900" or "KWD 4.900", with all of ISO 4217's decimals."""
    from babel.numbers import get_currency_symbol

    symbol = get_currency_symbol(currency.upper(), "en")
    space = "\N{NO-BREAK SPACE}" if symbol.isalpha() else ""
    with localcontext(_EXACT):
        return f"{'-' if amount < 0 else ''}{symbol}{space}{as_decimal(abs(amount), currency):,f}"
