"""Files that pages offer."""

from collections.abc import Iterable, Sequence

from flask import Response, stream_with_context

from hookkeeper.spreadsheet import csv_lines


def csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    """Stream the rows, which the caller has masked."""
    response = Response(stream_with_context(csv_lines(header, rows)), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"{name}.csv")
    return response
