"""Checks that a database agrees with itself, as a copy of one moment must."""

from collections.abc import Iterator

from hookkeeper.store import copying, sql
from hookkeeper.store.states import UNFINISHED

_HOUSEKEEPING = {
    *("alerts", "chore_runs", "cookie_name", "guesses"),
    *("links", "notifications", "renames", "sessions"),
}
"""A start with nothing in the database leaves rows in these."""

# Each finds a row only if something is wrong.
_FAULTS = {
    "the counts of events differ from the events": """
        SELECT 1 FROM (
            SELECT state, source, 1 AS count FROM events
            UNION ALL SELECT state, source, -count FROM event_counts
        ) counts GROUP BY state, source HAVING sum(count) <> 0""",
    "the ledger's totals differ from its entries": """
        SELECT 1 FROM (
            SELECT source, currency, 1 AS count FROM ledger_entries
            UNION ALL SELECT source, currency, -entries FROM ledger_totals
        ) counts GROUP BY source, currency HAVING sum(count) <> 0""",
    "a payload is cut short or has no event": """
        SELECT 1 FROM payloads LEFT JOIN events ON id = event_pk
        WHERE size IS NULL OR size <> length(body)""",
    "an unfinished event has no work waiting for it": f"""
        SELECT 1 FROM events WHERE state IN {UNFINISHED}
        AND NOT EXISTS (SELECT 1 FROM inbox WHERE event_pk = id)
        AND NOT EXISTS (SELECT 1 FROM steps WHERE event_pk = id)""",
}


def faults(progress: copying.Progress) -> Iterator[str]:
    """The current database must be SQLite."""
    progress("Checking the file", 0)
    if (verdict := sql.run("PRAGMA integrity_check(1)")[0][0]) != "ok":
        yield f"the file is damaged ({' '.join(verdict.split())})"
        return
    for position, (fault, query) in enumerate(_FAULTS.items(), 1):
        progress("Checking the data", position / (len(_FAULTS) + 1))
        if sql.run(f"{query} LIMIT 1"):
            yield fault


def tables_with_data() -> list[str]:
    names = (table.name for table in copying.tables() if table.name not in _HOUSEKEEPING)
    return [name for name in names if sql.run(f'SELECT 1 FROM "{name}" LIMIT 1')]


def clear_housekeeping() -> None:
    for table in copying.tables():
        if table.name in _HOUSEKEEPING:
            sql.run(f'DELETE FROM "{table.name}"')


def contents() -> dict[str, int]:
    tables = ("events", "records", "ledger_entries", "users")
    return {table: sql.run(f"SELECT count(*) FROM {table}")[0][0] for table in tables}


def last_receipt() -> float | None:
    at: float | None = sql.run("SELECT max(received_at) FROM events")[0][0]
    return at
