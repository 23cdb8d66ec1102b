"""The shop's own work, which is the same whoever calls it. The runner sets the BENCH_ variables."""

import os
import time
from functools import cache
from pathlib import Path

import sqlalchemy as sa

KIND = os.environ.get("BENCH_WORK")

shop = sa.MetaData()
access = sa.Table("access", shop, sa.Column("charge_id", sa.Text))  # No key, so a repeat shows.


def make_durable(engine: sa.Engine) -> sa.Engine:
    """Give SQLite its fastest settings under which a commit survives a power cut."""
    if engine.name == "sqlite":

        @sa.event.listens_for(engine, "connect")
        def configure(connection, _record):
            for pragma in ["busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL"]:
                connection.execute(f"pragma {pragma}")

    return engine


@cache
def shop_engine() -> sa.Engine:
    return make_durable(sa.create_engine(os.environ["BENCH_SHOP_URL"]))


def grant_access(connection: sa.Connection, charge_id: str) -> None:
    connection.execute(access.insert(), {"charge_id": charge_id})


def write_note(charge_id: str) -> None:
    """Append the id and the time to a file: an effect outside any database."""
    os.write(_notes(), f"{charge_id} {time.time()}\n".encode())


def read_notes(path: Path) -> list[tuple[str, float]]:
    return [(key, float(at)) for key, at in map(str.split, path.read_text().splitlines())]


@cache
def _notes() -> int:
    return os.open(os.environ["BENCH_NOTES"], os.O_WRONLY | os.O_APPEND)
