"""What a running Hookkeeper and its database hold and use, read from outside."""

from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
import psycopg
import pysqlite3

from benchmarks.contenders import Contender


class Gauges:
    def __init__(self, hookkeeper: Contender) -> None:
        self.hookkeeper, self.stage = hookkeeper, hookkeeper.stage
        self.file = self.stage.database_url.removeprefix("sqlite:///")

    def database_bytes(self) -> int:
        if self.stage.postgres:
            return self._value("pg_database_size(current_database())")
        with closing(pysqlite3.connect(self.file)) as database:  # Some pages are still in the WAL.
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return database.execute(query).fetchone()[0]

    def wal_bytes(self) -> int:
        if self.stage.postgres:
            return self._value("sum(size) FROM pg_ls_waldir()")
        return Path(f"{self.file}-wal").stat().st_size

    def wal_written(self) -> int:
        """PostgreSQL only, as is `dead_tuples`."""
        return self._value("pg_current_wal_lsn() - '0/0'")

    def dead_tuples(self) -> Counter[str]:
        query = "relname, n_dead_tup FROM pg_stat_all_tables"
        return Counter(dict(self._rows(query)))

    def open_files(self) -> int:
        total = 0
        for process in self.hookkeeper.processes():
            with suppress(psutil.NoSuchProcess):
                total += process.num_fds()
        return total

    def processor_seconds(self) -> Counter[str]:
        """Return what each part has used so far. The web's processes are those that listen."""
        seconds: Counter[str] = Counter()
        for process in self.hookkeeper.processes():
            listens = any(c.status == psutil.CONN_LISTEN for c in process.net_connections())
            seconds["web" if listens else "workers"] += sum(process.cpu_times()[:2])
        if self.stage.postgres:
            server = psutil.Process(self.stage.postgres.process.pid)
            for process in [server, *server.children()]:
                with suppress(psutil.NoSuchProcess):  # The server's times include ended children.
                    seconds["PostgreSQL"] += sum(process.cpu_times()[:4])
        return seconds

    def _value(self, selection: str) -> int:
        return int(self._rows(selection)[0][0])

    def _rows(self, selection: str) -> list[tuple]:
        with psycopg.connect(self.stage.database_url) as connection:
            return connection.execute(f"SELECT {selection}").fetchall()
