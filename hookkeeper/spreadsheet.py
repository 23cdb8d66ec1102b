"""Writes CSV in which no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain

# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "\u00a0\ufeff]{0,64}[=+@\uff1d\uff0b\uff0d\uff20-])""")


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Numbers stay numbers. The byte order mark tells Excel that the text is UTF-8."""
    yield "\ufeff"
    for row in chain([header], rows):
        line = io.StringIO()
        csv.writer(line).writerow(map(_inert, row))
        yield line.getvalue()


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, int | float | Decimal):
        return cell
    return _FORMULA.sub(r"\1'", str(cell).strip())
