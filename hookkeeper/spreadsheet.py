"""Writes CSV in which no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice

# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "\u00a0\ufeff]{0,64}[=+@\uff1d\uff0b\uff0d\uff20-])""")
_NUMBERS = (int, float, Decimal)
_ROWS_AT_ONCE = 200
"""Each piece costs the server a hand-over between threads, and a write."""


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Numbers stay numbers. The byte order mark tells Excel that the text is UTF-8."""
    yield "\ufeff"
    rest = chain([header], rows)
    while batch := list(islice(rest, _ROWS_AT_ONCE)):
        lines = io.StringIO()
        csv.writer(lines).writerows(map(_inert, row) for row in batch)
        yield lines.getvalue()


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, _NUMBERS):
        return cell
    return _FORMULA.sub(_quoted, str(cell).strip())


def _quoted(start: re.Match[str]) -> str:
    return f"{start[0]}'"
