"""How a connection to each database is opened and set up."""

import select
from importlib.util import find_spec
from typing import Any

import pysqlite3
from flask import Flask
from sqlalchemy import event
from sqlalchemy.exc import DisconnectionError

from hookkeeper.errors import UserError
from hookkeeper.store import driver, stalls
from hookkeeper.store.database import LOCK_WAIT_SECONDS, db

_PREPARED_STATEMENTS = 400

# For these types the driver would search for an adapter at each value, at a high cost.
pysqlite3.register_adapter(type(None), {}.get)
pysqlite3.register_adapter(bool, int)
pysqlite3.register_adapter(bytes, bytes)

_SQLITE_SETUP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -6000;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 30000;
    PRAGMA journal_size_limit = 134217728;
"""
# Our tables grow faster than their statistics, so plans made while one is small must not scan it.
# Under a stricter isolation, a claim would not see those that it has just waited for.
_POSTGRES_SETUP = f"""
    SET application_name = '{stalls.APPLICATION}';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET enable_mergejoin = off;
    SET cpu_index_tuple_cost = 1;
    SET random_page_cost = 1.1;
    SET jit = off;
    SET idle_in_transaction_session_timeout = '{stalls.SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
"""


def connect(app: Flask, url: str) -> None:
    sqlite = url.startswith("sqlite")
    # The last connection used has the warm cache, and the others then never fill theirs.
    options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 30, "pool_use_lifo": True}
    if sqlite:
        # Python's own SQLite is often older than the fix for a race that can corrupt a WAL.
        options["module"] = pysqlite3.dbapi2
        options["connect_args"] = {
            "isolation_level": None,
            "timeout": LOCK_WAIT_SECONDS,
            "cached_statements": _PREPARED_STATEMENTS,
        }
    elif not find_spec("psycopg"):
        raise UserError("database_url: PostgreSQL needs Hookkeeper's `postgres` extra installed.")
    else:
        options["connect_args"] = {
            "autocommit": True,
            "client_encoding": "utf8",
            "connect_timeout": LOCK_WAIT_SECONDS,
            "keepalives_idle": 30,
            "tcp_user_timeout": 30_000,
            "prepare_threshold": 2**31,  # Only `driver.execute` prepares its statements.
        }
    app.config.update(SQLALCHEMY_DATABASE_URI=url, SQLALCHEMY_ENGINE_OPTIONS=options)
    db.init_app(app)

    def set_up(connection: Any, _record: object) -> None:
        if sqlite:
            connection.executescript(_SQLITE_SETUP)
        else:
            connection.prepared_max = _PREPARED_STATEMENTS
            connection.execute(_POSTGRES_SETUP)

    with app.app_context():
        event.listen(db.engine, "connect", set_up)
        if not sqlite:
            event.listen(db.engine, "checkout", _replace_if_closed)
            event.listen(db.engine, "before_cursor_execute", driver.catch_up)


def _replace_if_closed(connection: Any, *_: object) -> None:
    """An idle connection has something to read only if the server hung up. It saves a ping."""
    idle = select.poll()
    idle.register(connection.fileno(), select.POLLIN)
    if idle.poll(0):
        raise DisconnectionError
