"""On PostgreSQL, a process that freezes or is cut off inside a transaction must not keep its locks.

The server's own timeout sees to that, unless the process stalled part-way through a pipeline.
"""

from hookkeeper.store import sql

APPLICATION = "hookkeeper"
SECONDS = 30
CHECK_SECONDS = 5


def end_stalled(seconds: float = SECONDS) -> None:
    """A restore's COPY waits for its client in the same way, and for longer."""
    sql.run(
        f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user
            AND application_name = '{APPLICATION}' AND state = 'active'
            AND wait_event = 'ClientRead' AND NOT starts_with(query, 'COPY')
            AND query_start < now() - make_interval(secs => :seconds)""",
        seconds=float(seconds),
    )
