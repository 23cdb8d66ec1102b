"""Times every page, search and API list at a thousand events and at a million.

Each figure is the median of seven requests to the whole Flask app, in this process. The target is
at most twice the time at a thousand, or under 100 ms. `--bulk` then replays that many dead letters
and watches the memory. It takes a few minutes and about 6 GB of disk for each database:
  python -m benchmarks.pages --events 1000000 --bulk 100000
`--shapes` times the same on odd inputs instead, each beside the thousand ordinary events:
  python -m benchmarks.pages --shapes many-sources one-object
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
from benchmarks.shapes import SHAPES
from hookkeeper import logs
from hookkeeper.masking import EMAIL
from hookkeeper.operations import bulk, payloads, triage
from hookkeeper.operations.event_filter import EventFilter
from hookkeeper.store import event_lists, sql
from hookkeeper.testing import Sandbox
from tests.support import access
from tests.support.servers import Postgres

PAGES = """/ /?period=day /?period=week /events /events?state=dead /events?state=dead,retrying,done
    /events?source={source}&type=charge.c* /events?from=20d&to=10d /events?state=dead&to=15d
    /events?by=failure&from=20d /events?source={source} /events?source=stripe-quiet
    /events?state=held&type=none /events/live /events/live?state=dead /events/{newest}
    /events/{old} /events/{failed} /events?q=web /events?q=web&state=held
    /events?q=nothing-has-this /events?q={object} /events?q={email} /events?q={fifty_ids}
    /events?q=status:succeeded /events?q=status:none /events?q=refunded:true /dead-letters
    /dead-letters/{cause} /records /records/{record} /records?type=charge /records?tied=yes
    /records?source=stripe-quiet /ledger /ledger?currency=JPY /sources /steps /bulk /audit
    /audit?q=nothing /audit?action=replay /rejections /reconciliation /alerts"""
LISTS = """stats events events?state=dead events?source=stripe-quiet events?q=web events/counts
    events/{failed} failure-groups records records/{record} record-versions/{record} ledger audit
    sources concerns trends?metric=received&last=168 bulk"""
_SLOW_MS = 1000


def measure(site) -> dict[str, float]:
    """`site` has an `app`, whose database holds some dead letters."""
    person, program = access.signed_in(site, "operator"), access.api(site, "viewer")
    with site.app.app_context():
        subjects = {name: quote(str(value)) for name, value in _subjects().items()}
    clients = dict.fromkeys(PAGES.split(), person)
    clients |= {f"/api/v1/{path}": program for path in LISTS.split()}
    requests = {path: partial(by.get, path.format(**subjects)) for path, by in clients.items()}
    requests["preview a replay of all dead letters"] = partial(
        person.post, "/bulk", data={"action": "replay", "state": "dead"}, follow_redirects=True
    )
    return {name: _median_milliseconds(request) for name, request in requests.items()}


def _subjects() -> dict[str, object]:
    """Searches are for old events, which are the furthest from the start of the index."""
    oldest = event_lists.rows(pk for (pk,) in sql.run("SELECT id FROM events ORDER BY id LIMIT 50"))
    old, cause = oldest[min(oldest)], triage.groups()[0].cause
    bodies = (item.body[:10_000].decode() for item in payloads.stored([old.id]) if item.body)
    return {
        "newest": event_lists.last_id(),
        "old": old.id,
        "failed": cause.sample_event_pk,
        "cause": cause.id,
        "source": old.source,
        "object": old.object_id,
        "record": f"{old.source}/{old.object_type}/{old.object_id}",
        "email": next(iter(EMAIL.findall("".join(bodies))), "customer-12@example.com"),
        "fifty_ids": ",".join(row.event_id for row in oldest.values()),
    }


def _median_milliseconds(request) -> float:
    times: list[float] = []
    while len(times) < 7 and (len(times) < 2 or min(times) < _SLOW_MS):
        started = time.perf_counter()
        request().raise_for_status()
        times.append((time.perf_counter() - started) * 1000)
    return median(times)


def report(title: str, at_a_thousand: dict[str, float], at_size: dict[str, float]) -> bool:
    """Print both, and return whether the target is met."""
    missed = {name for name, ms in at_size.items() if ms > max(2 * at_a_thousand[name], 100)}
    print(f"\n{title:48}{'at 1,000':>10}{'here':>12}  (ms)")
    for name, ms in at_size.items():
        verdict = "  MISSES THE TARGET" if name in missed else ""
        print(f"{name:48}{at_a_thousand[name]:10.1f}{ms:12.1f}{verdict}", flush=True)
    return not missed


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


def compare(database: str, options: argparse.Namespace) -> bool:
    with ExitStack() as stack:
        server = stack.enter_context(Postgres()) if database == "postgres" else None

        def new_sandbox(names=SOURCES) -> Sandbox:
            config = {"database_url": server.create_database()} if server else {}
            sources = {name: {"provider": "stripe"} for name in names}
            return stack.enter_context(Sandbox(sources=sources, **config))

        at_a_thousand = measure(Crowd(new_sandbox(), BATCH).sandbox)
        if options.shapes:
            sites = ((name, SHAPES[name](new_sandbox)) for name in options.shapes)
            met = [report(f"{database}, {name}", at_a_thousand, measure(s)) for name, s in sites]
            return all(met)
        crowd = Crowd(new_sandbox(), options.events)
        is_met = report(f"{database}, {options.events:,}", at_a_thousand, measure(crowd.sandbox))
        if options.bulk:
            replay(crowd, options.bulk)
        return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--bulk", type=int, default=0)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES)
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgres"])
    options = parser.parse_args()
    logs.configure("error")
    met = [compare(database, options) for database in options.databases]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
