"""What goes wrong. Each fault takes the site and a source of chance, and ends with it mended."""

import signal
import time
from contextlib import suppress

import psutil
import pysqlite3
import redis
import sqlalchemy as sa

from tests.support.installation import eventually

OUTAGE_SECONDS = 0.5
_WRITES = ("insert", "update")


def kill_a_receiver(site, random):
    eventually(lambda: len(site.processes("web")) > 2)
    _kill([random.choice(site.processes("web")[1:])])


def kill_every_receiver(site, _random):
    _kill_role(site, "web")


def kill_the_workers(site, _random):
    """Their supervisor survives, and has to replace them."""
    _kill(site.processes("worker")[1:])


def kill_the_workers_and_their_supervisor(site, _random):
    _kill_role(site, "worker")


def stop_redis(site, _random):
    _kill([site.redis.process])
    site.redis.stop()
    time.sleep(OUTAGE_SECONDS)
    site.redis.start()


def wipe_redis(site, _random):
    with redis.from_url(site.redis.url) as client:
        client.flushall()


def restart_postgres(site, _random):
    site.postgres.restart()


def crash_postgres(site, _random):
    """It quits with no checkpoint, and recovers from its log."""
    site.postgres.process.send_signal(signal.SIGQUIT)
    site.postgres.process.wait()
    site.postgres.start()


def make_postgres_read_only(site, _random):
    def set_read_only(value):
        site.postgres.execute(f"alter system set default_transaction_read_only = {value}")
        site.postgres.execute("select pg_reload_conf()")

    set_read_only("on")
    _wait_for_refusal(site)
    set_read_only("off")


def make_sqlite_refuse_writes(site, _random):
    """Triggers make every insert and update fail."""
    url = site.hookkeeper.settings.database_url
    engine = sa.create_engine(url, module=pysqlite3.dbapi2, connect_args={"timeout": 60})
    with engine.connect() as connection:
        tables = sa.inspect(connection).get_table_names()
        triggers = {f"refuse_{verb}_{t}": f"{verb} on {t}" for t in tables for verb in _WRITES}

        def run(statements):
            connection.connection.executescript(f"begin immediate; {';'.join(statements)}; commit")

        refuse = "begin select raise(abort, 'refused by the drill'); end"
        run(f"create trigger {name} before {write} {refuse}" for name, write in triggers.items())
        _wait_for_refusal(site)
        run(f"drop trigger {name}" for name in triggers)
    engine.dispose()


def fill_the_disk(site, _random):
    """No process of Hookkeeper's can write to any file, so SQLite fails as it commits."""

    def limit_files(size):
        for process in site.processes():
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    limit_files(0)
    _wait_for_refusal(site)
    for _ in range(2):  # A process that was forked meanwhile has inherited the limit.
        limit_files(psutil.RLIM_INFINITY)


def _wait_for_refusal(site):
    eventually(site.sender.is_refused)
    time.sleep(OUTAGE_SECONDS)


def _kill_role(site, role):
    site.roles[role].suspend()  # So that it forks nothing that we would miss.
    _kill(site.processes(role))
    site.roles[role].wait()
    site.start(role)


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


_KILLS = [
    kill_a_receiver,
    kill_every_receiver,
    kill_the_workers,
    kill_the_workers_and_their_supervisor,
]
FAULTS = {
    # Only Linux can set another process's limits.
    "sqlite": [*_KILLS, make_sqlite_refuse_writes, *([fill_the_disk] if psutil.LINUX else [])],
    "postgres": [
        *_KILLS,
        stop_redis,
        wipe_redis,
        restart_postgres,
        crash_postgres,
        make_postgres_read_only,
    ],
}
