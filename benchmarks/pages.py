"""Times every page, search and API list at a thousand events and at a million.

Each figure is the median of seven requests to the whole Flask app, in this process. The target is
at most twice the time at a thousand, or under 100 ms. `--bulk` then replays that many dead letters
and watches the memory. It takes a few minutes and about 6 GB of disk for each database:
  python -m benchmarks.pages --events 1000000 --bulk 100000
"""

import argparse
import sys
import time
from contextlib import ExitStack
from functools import partial
from statistics import median
from threading import Event, Thread
from urllib.parse import quote

import psutil

from benchmarks.crowd import BATCH, SOURCES, Crowd
from hookkeeper import logs
from hookkeeper.operations import bulk, triage
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.store import event_lists, sql
from hookkeeper.testing import Sandbox
from tests.support import access
from tests.support.servers import Postgres

PAGES = """/ /?period=day /?period=week /events /events?state=dead /events?state=dead,retrying,done
    /events?source=stripe-eu&type=charge.c* /events?from=20d&to=10d /events?state=dead&to=15d
    /events?by=failure&from=20d /events?source=stripe-quiet /events?state=held&type=none
    /events/live?state=dead /events?q=web /events?q=web&state=held /events?q=nothing-has-this
    /events?q=customer-C2@example.com /events?q=status:succeeded /events?q=status:none
    /events?q=refunded:true /dead-letters /records /records?type=charge /records?tied=yes
    /records?source=stripe-quiet /ledger /ledger?currency=JPY /sources /steps /bulk /audit
    /audit?q=nothing /audit?action=replay /rejections /reconciliation /alerts"""
LISTS = """stats events events?state=dead events?source=stripe-quiet events?q=web events/counts
    failure-groups records ledger audit sources concerns trends?metric=received&last=168 bulk"""


def measure(sandbox: Sandbox) -> dict[str, float]:
    person, program = access.signed_in(sandbox, "operator"), access.api(sandbox, "viewer")
    with sandbox.app.app_context():
        cause, newest = triage.groups()[0].cause.id, event_lists.last_id()
    suffix, column = Crowd.suffix(5), ",".join(f"ch_{Crowd.suffix(n)}" for n in range(50))
    named = {path: path for path in PAGES.split()} | {
        "an event": f"/events/{newest}",
        "an old event": "/events/5",
        "a failure group": f"/dead-letters/{cause}",
        "a record": f"/records/stripe-eu/charge/ch_{suffix}",
        "search for an old order": f"/events?q=ORDER-{suffix}",
        "search for 50 pasted ids": f"/events?q={quote(column)}",
    }
    requests = {name: partial(person.get, path) for name, path in named.items()}
    requests |= {f"/api/v1/{p}": partial(program.get, f"/api/v1/{p}") for p in LISTS.split()}
    requests["preview a replay of all dead letters"] = partial(
        person.post, "/bulk", data={"action": "replay", "state": "dead"}, follow_redirects=True
    )
    return {name: median(map(_milliseconds, [request] * 7)) for name, request in requests.items()}


def _milliseconds(request) -> float:
    started = time.perf_counter()
    request().raise_for_status()
    return (time.perf_counter() - started) * 1000


def replay(crowd: Crowd, count: int) -> None:
    """Freezing, acting and the handler all run in this process."""
    samples, ended, me = [], Event(), psutil.Process()

    def watch() -> None:
        while not ended.wait(0.5):
            samples.append(me.memory_info().rss / 1e6)

    with crowd.sandbox.app.app_context():
        for (run_id,) in sql.run("SELECT id FROM bulk_runs"):
            bulk.cancel(run_id, "benchmark")
        query = "SELECT received_at FROM events WHERE state = 'dead' ORDER BY 1 LIMIT 1 OFFSET :n"
        [(until,)] = sql.run(query, n=count)
        Thread(target=watch, daemon=True).start()
        crowd.broken, started = False, time.perf_counter()
        run = bulk.prepare("replay", EventFilter(states=["dead"], until=until), "", wait=True)
        frozen = time.perf_counter() - started
        bulk.start(run.id, "benchmark")
        crowd.sandbox.drain()
        ended.set()
        acted, tenth = bulk.find(run.id).acted, len(samples) // 10 + 1
    print(
        f"Froze {run.total:,} dead letters in {frozen:.0f} s, and replayed {acted:,} in "
        f"{time.perf_counter() - started - frozen:.0f} s. Memory: {max(samples[:tenth]):.0f} MB "
        f"in the first tenth, {max(samples):.0f} MB at most."
    )


def compare(database: str, events: int, bulk_size: int) -> bool:
    figures = []
    with ExitStack() as stack:
        server = stack.enter_context(Postgres()) if database == "postgres" else None
        for size in (BATCH, events):
            config = {"database_url": server.create_database()} if server else {}
            sources = {name: {"provider": "stripe"} for name in SOURCES}
            sandbox = stack.enter_context(Sandbox(sources=sources, **config))
            crowd = Crowd(sandbox, size)
            figures.append(measure(sandbox))
        print(f"\n{database:48}{BATCH:>10,}{events:>12,}  (ms)")
        missed = {name for name, ms in figures[1].items() if ms > max(2 * figures[0][name], 100)}
        for name, ms in figures[1].items():
            verdict = "  MISSES THE TARGET" if name in missed else ""
            print(f"{name:48}{figures[0][name]:10.1f}{ms:12.1f}{verdict}", flush=True)
        if bulk_size:
            replay(crowd, bulk_size)
    return not missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--bulk", type=int, default=0)
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgres"])
    options = parser.parse_args()
    logs.configure("error")
    met = [compare(database, options.events, options.bulk) for database in options.databases]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
