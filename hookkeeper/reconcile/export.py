"""A report as rows for a spreadsheet: the run, its gaps, its totals, then each changed field."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from hookkeeper.money import as_decimal
from hookkeeper.reconcile.differences import diff_as_json
from hookkeeper.reconcile.findings import Sides
from hookkeeper.reconcile.report import Report

COLUMNS = (
    *("row", "source", "day", "against", "table", "type", "id", "state", "field"),
    *("provider", "local", "in_question", "currency", "first_seen", "last_seen", "assignee"),
    "detail",
)


def rows(report: Report) -> Iterator[list[Any]]:
    shared = {"source": report.run.source, "day": report.run.day}
    return ([(shared | row).get(column) for column in COLUMNS] for row in _rows(report))


def _rows(report: Report) -> Iterator[dict[str, Any]]:
    summary = report.as_json()
    window = "Events from {from}, objects from {objects_from}, to {to}".format_map(
        summary["window"]
    )
    yield {"row": "run", "id": summary["id"], "state": summary["status"], "detail": window}
    yield from ({"row": "not_checked", "detail": gap} for gap in summary["not_checked"])
    yield from ({"row": "note", "detail": note} for note in summary["notes"])
    for total in summary["totals"]:
        counts = {"provider": total["provider_count"], "local": total["local_count"]}
        yield total | counts | {"row": "total", "field": "count"}
        if currency := total["currency"]:
            sums = {s: as_decimal(total[f"{s}_amount"], currency) for s in ("provider", "local")}
            yield total | sums | {"row": "total", "field": "amount"}
    for stored in report.each_diff():
        diff, sides = diff_as_json(stored), Sides.read(stored.sides)
        in_question = _decimal(diff["amount"], diff["currency"])
        for field in diff["changed"] or [None]:
            values = {side: (diff[side] or {}).get(field) for side in ("provider", "local")}
            if field in sides.money and stored.currency:
                theirs, ours = sides.money[field]
                values["provider"] = _decimal(theirs, stored.currency) or values["provider"]
                local_currency = sides.local_currency or stored.currency
                values["local"] = _decimal(ours, local_currency) or values["local"]
            row = {"row": diff["kind"], "field": field, "detail": diff["explanation"]}
            yield diff | values | row | {"in_question": in_question}
            in_question = None  # Once for each difference, so that the column can be summed.


def _decimal(amount: int | None, currency: str | None) -> Decimal | None:
    return as_decimal(amount, currency) if amount is not None and currency else None
