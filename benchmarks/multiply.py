"""Fills the current database by copying every row that really processed events left in it.

Each copy gets new ids, and keys that are as scattered as real ones. Indexes stay in place and take
the rows in the order of arrival, so their pages end up as full as traffic would leave them.
"""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Table

from hookkeeper.store import copying, sql
from hookkeeper.store.database import db, on_sqlite
from hookkeeper.store.terms import SEGMENT_EVENTS

MONTH = 30 * 86400
_KEYS = {"event_id", "object_id", "reference"}
_SUMS = {"event_counts": ["count"], "ledger_totals": ["entries", "billions", "units"]}


def multiply(copies: int) -> None:
    """Move what is stored a month back, and spread `copies` more of it over that month."""
    [(seed,)] = sql.run("SELECT max(id) FROM events")
    url = db.engine.url.render_as_string(hide_password=False)
    tables = [table for table in copying.tables() if _grows(table, seed)]
    tables.sort(key=lambda table: -len(table.indexes) - len(table.constraints))  # Slowest first.
    _age(tables)

    def copy(table: Table) -> None:
        with copying.opened(url):
            _copy(table, seed, copies)

    db.session.remove()
    db.engine.dispose()  # SQLite leaves WAL mode only for a lone connection.
    with ThreadPoolExecutor(1 if on_sqlite() else 2) as pool:
        list(pool.map(copy, tables))
    for name, columns in _SUMS.items():
        sql.run(f"UPDATE {name} SET " + ", ".join(f"{c} = {c} * {copies + 1}" for c in columns))
    sql.run(f"UPDATE tallies SET count = count * {copies + 1} WHERE span = 0")
    sql.run(TALLIES)


def _age(tables: list[Table]) -> None:
    for table in tables:
        if times := [f"{c.name} = {c.name} - {MONTH}" for c in table.c if _is_time(c.name)]:
            sql.run(f"UPDATE {table.name} SET {', '.join(times)}")
    sql.run(f"UPDATE tallies SET start = start - {MONTH} WHERE span > 0")


def _grows(table: Table, seed: int) -> bool:
    [(rows,)] = sql.run(f"SELECT count(*) FROM {table.name}")
    if table.name == "events" or "event_pk" in table.c:
        return rows > 0 and table.name != "audit_log"
    if rows > seed / 2 or (rows and "segment" in table.c):
        raise NotImplementedError(f"{table.name} grows with events, but names none to copy it by.")
    return False


def _copy(table: Table, seed: int, copies: int) -> None:
    names, step = table.c.keys(), MONTH / (copies + 1)
    values = ", ".join(_value(table, name, seed, step) for name in names)
    sql.run(f"CREATE TEMPORARY TABLE seed AS SELECT * FROM {table.name}")
    if on_sqlite():
        rows, after = "seed", []
        before = ["PRAGMA cache_size = -3000000", "PRAGMA journal_mode = OFF"]
    else:
        # OFFSET has it read the seed for each copy in turn, and not the other way round.
        rows = "LATERAL (SELECT * FROM seed WHERE k > 0 OFFSET 0) AS seed"
        # With wal_level = minimal, a table that its transaction emptied writes no WAL.
        refill = [f"TRUNCATE {table.name}", f"INSERT INTO {table.name} SELECT * FROM seed"]
        before = ["SET enable_seqscan = on", "BEGIN", *refill]
        after = ["COMMIT", f"VACUUM ANALYZE {table.name}"]
    insert = f"""WITH RECURSIVE copies(k) AS (
            SELECT CAST(1 AS bigint) UNION ALL SELECT k + 1 FROM copies WHERE k < {copies}
        ) INSERT INTO {table.name} ({", ".join(names)})
        SELECT {values} FROM copies CROSS JOIN {rows}"""
    for statement in [*before, insert, *after]:
        sql.run(statement)
    if table.autoincrement_column is not None:
        copying.Driver.current().continue_after(table, seed * (copies + 1))


def _value(table: Table, name: str, seed: int, step: float) -> str:
    event = f"({'id' if table.name == 'events' else 'event_pk'} + k * {seed})"
    if name in ("id", "event_pk"):
        return f"{name} + k * {seed}"
    if name == "segment":
        return f"{event} / {SEGMENT_EVENTS}"
    if name == "mutex":
        return "mutex / 2 + k"
    if name == "term":  # One that many events have, such as a channel's name, is in every copy.
        common = "SELECT term FROM seed GROUP BY term HAVING count(*) > 100"
        return f"CASE WHEN term IN ({common}) THEN term ELSE term / 2 + k END"
    if name in _KEYS:
        return _scattered(name, event)
    return f"{name} + k * {step}" if _is_time(name) else name


def _is_time(name: str) -> bool:
    return name.rpartition("_")[2] == "at"


def _scattered(name: str, event: str) -> str:
    """Replace the first 8 digits of an id such as `ch_5f0c...` with a hash, one for each event."""
    number = f"{event} * {event} % 4294967291 * 1103515245 % 4294967296"
    if on_sqlite():
        digits, prefix = f"printf('%08x', {number})", f"instr({name}, '_')"
    else:
        digits, prefix = f"lpad(to_hex({number}), 8, '0')", f"strpos({name}, '_')"
    return f"substr({name}, 1, {prefix}) || {digits} || substr({name}, {prefix} + 9)"


# The first hour's tallies, repeated for every hour of the month and every minute of its last day.
TALLIES = """WITH RECURSIVE copies(k) AS (
        SELECT 1 UNION ALL SELECT k + 1 FROM copies WHERE k < 1440
    )
    INSERT INTO tallies (span, metric, start, source, shard, count)
    SELECT span, metric, start + k * span + CASE span WHEN 60 THEN 29 * 86400 ELSE 0 END, source,
        shard, count
    FROM copies CROSS JOIN tallies WHERE span = 60 OR (span = 3600 AND k <= 720)
    ON CONFLICT DO NOTHING"""
