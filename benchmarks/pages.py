"""Times every page, search and API list on odd inputs, each beside a thousand ordinary events.

Each figure is the median of seven requests to the whole Flask app, in this process. The target is
at most twice the time at a thousand, or under 100 ms. `growth` times the same at millions.
  python -m benchmarks.pages --shapes many-sources one-object
"""

import sys
import time
from functools import partial
from statistics import median
from urllib.parse import quote

from benchmarks import shapes
from hookkeeper.masking import EMAIL
from hookkeeper.operations import payloads, triage
from hookkeeper.store import event_lists, sql
from tests.support import access

PAGES = """/ /?period=day /?period=week /?period=week&compare=all
    /events /events?state=dead /events?state=dead,retrying,done
    /events?source={source}&type=charge.c* /events?from=20d&to=10d /events?state=dead&to=15d
    /events?by=failure&from=20d /events?source={source} /events?source=stripe-quiet
    /events?state=held&type=none /events/live /events/live?state=dead /events/{newest}
    /events/{old} /events/{failed} /events?q=web /events?q=web&state=held
    /events?q=nothing-has-this /events?q={object} /events?q={email} /events?q={fifty_ids}
    /events?q=status:succeeded /events?q=status:none /events?q=refunded:true /dead-letters
    /dead-letters/{cause} /records /records/{record} /records?type=charge /records?tied=yes
    /records?source=stripe-quiet /ledger /ledger?currency=JPY /sources /steps /bulk /audit
    /audit?q=nothing /audit?action=replay /rejections /reconciliation
    /reconciliation?source={source} /alerts"""
LISTS = """stats events events?state=dead events?source=stripe-quiet events?q=web events/counts
    events/{failed} failure-groups records records/{record} record-versions/{record} ledger audit
    sources concerns trends?metric=received&last=168 bulk reconciliation"""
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


def main() -> None:
    options, is_met = shapes.parser(__doc__, list(shapes.SHAPES)[1:]).parse_args(), True
    for database in options.databases:
        with shapes.filled(database, "ordinary") as sandbox:
            at_a_thousand = measure(sandbox)
        for shape in options.shapes:
            with shapes.filled(database, shape) as sandbox:
                is_met &= report(f"{database}, {shape}", at_a_thousand, measure(sandbox))
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
