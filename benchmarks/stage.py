"""What surrounds a contender: new databases, a new Redis, and the shop that it works for."""

import base64
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from benchmarks import events, work
from hookkeeper.demo.servers import Program, Redis
from tests.support.servers import Postgres

ROOT = Path(__file__).resolve().parent.parent
SETUPS = {"sqlite": "SQLite with local workers", "postgres": "PostgreSQL with RQ"}
STALL_SECONDS = 60


class CheckFailed(Exception):
    """A contender refused, lost or repeated something, so its figures mean nothing."""


def wait_for(count: Callable[[], int], target: int, interval: float = 0.05) -> None:
    """Poll until the count reaches the target, for as long as it keeps moving."""
    last, moved_at = None, time.monotonic()
    while (current := count()) < target:
        if current != last:
            last, moved_at = current, time.monotonic()
        elif time.monotonic() - moved_at > STALL_SECONDS:
            raise CheckFailed(f"Stuck at {current:,} of {target:,}.")
        time.sleep(interval)


class Stage:
    """`kind` is what happens beside the ledger post: timed, once, once_in, forward or nothing."""

    def __init__(
        self, cleanup: ExitStack, setup: str, kind: str, delay: float, concurrency: int | None
    ) -> None:
        self.setup = setup
        self.work = kind
        self.concurrency = concurrency

        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.postgres = postgres = None
        if setup == "postgres":
            self.postgres = postgres = cleanup.enter_context(Postgres())
            self.database_url, shop_url = postgres.create_database(), postgres.create_database()
            postgres.run_in()
        else:
            self.database_url = f"sqlite:///{self.folder}/events.db"
            shop_url = f"sqlite:///{self.folder}/shop.db"
        self.redis_url = cleanup.enter_context(Redis()).url
        self.shop = work.make_durable(sa.create_engine(shop_url, poolclass=sa.NullPool))
        work.shop.create_all(self.shop)
        self.notes = self.folder / "notes.txt"
        self.notes.touch()
        self.env = {
            "PYTHONPATH": str(ROOT),
            "BENCH_WORK": kind,
            "BENCH_SECRET": events.SECRET,
            "BENCH_DATABASE_URL": self.database_url,
            "BENCH_REDIS_URL": self.redis_url,
            "BENCH_SHOP_URL": shop_url,
            "BENCH_NOTES": str(self.notes),
            "BENCH_DESTINATION_SECRET": "whsec_" + base64.b64encode(b"benchmark" * 3).decode(),
        }
        if kind == "forward":
            command = [sys.executable, "-m", "benchmarks.destination", "{port}", str(delay)]
            destination = cleanup.enter_context(Program(*command, env=self.env))
            self.env["BENCH_DESTINATION_URL"] = destination.url

    def effects(self) -> list[str]:
        """Return the id that the shop saw, each time that it was acted on."""
        with self.shop.connect() as connection:
            granted = list(connection.scalars(sa.select(work.access)))
        return granted + [key for key, _ in work.read_notes(self.notes)]
