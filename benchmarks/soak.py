"""Runs `hookkeeper serve` under steady traffic, and shows what grows, for each fifth of the run.

Meanwhile a user browses, reconciliation backfills the one event in 500 that is never delivered,
and retention prunes. The shortest retention is a day, so `hookkeeper prune` is told that it is
nearly a day later: payloads then last for a fifteenth of the run. Each event's id and its ledger
entry are kept for good, so the database grows by those.
  python -m benchmarks.soak --setup sqlite --minutes 30
"""

import json
import os
import secrets
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Event

import httpx

from benchmarks import events, load, rig
from benchmarks.gauges import Gauges
from benchmarks.report import number
from benchmarks.stage import SETUPS, CheckFailed
from benchmarks.trial import Trial
from hookkeeper import clock
from hookkeeper.demo.stripe_double import StripeDouble
from tests.support.access import PASSWORD
from tests.support.browsing import sign_in

DAY = 86_400
SETTLE_SECONDS = 10
LOST_ONE_IN = 500
PAGES = """/ /events /events?q=web /events?q=nobody@example.com /dead-letters /records /ledger
    /sources /steps /reconciliation /audit /alerts /rejections"""


class Soak:
    def __init__(self, trial: Trial, stripe: StripeDouble, seconds: float) -> None:
        self.trial, self.stripe, self.seconds = trial, stripe, seconds
        self.hookkeeper, self.gauges = trial.contender, Gauges(trial.contender)
        self.samples: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in range(5)])
        self.pages = cycle(PAGES.split())
        self.browser = httpx.Client(base_url=self.hookkeeper.web.url, timeout=60, trust_env=False)
        self.browser.headers["Connection"] = "close"  # So that every web process serves pages.
        command = ["users", "add", "user@example.com", "--role", "operator", "--password-stdin"]
        self.hookkeeper.installation.run(*command, stdin=PASSWORD)
        sign_in(self.browser, "user@example.com", PASSWORD)
        self.started = self.reconciled = time.time()

    def run(self, rate: int) -> None:
        chores = {
            self.browse: 0.5,
            self.sample: min(5, self.seconds / 30),
            self.prune: self.seconds / 30,
            self.reconcile: self.seconds / 30,
        }
        ended = Event()
        with ThreadPoolExecutor(len(chores)) as pool:
            running = [pool.submit(_repeat, *chore, ended) for chore in chores.items()]
            try:
                while time.time() < self.started + self.seconds and not ended.is_set():
                    self.deliver(rate)
            finally:
                ended.set()
        for chore in running:
            chore.result()
        time.sleep(SETTLE_SECONDS + 1)
        self.reconcile()
        self.trial.check()

    def note(self, label: str, value: float) -> None:
        fifth = int((time.time() - self.started) / self.seconds * 5)
        self.samples[label][min(fifth, 4)].append(value)

    def took(self, chore: str, started: float) -> None:
        self.note(f"Slowest {chore}, s", seconds := time.time() - started)
        print(f"At {started - self.started:.0f} s, a {chore} took {seconds:.1f} s", file=sys.stderr)

    def deliver(self, rate: int) -> None:
        """Send a second's events together. Sharing commits leaves the machine free for others."""
        requests = []
        for _ in range(rate):
            body = events.body(secrets.token_hex(12), time.time())
            event = self.stripe.create("charge", **json.loads(body)["data"]["object"]).event
            self.trial.acknowledged.append(events.suffix(event["id"]))  # Or to be backfilled.
            if len(self.trial.acknowledged) % LOST_ONE_IN:
                body = json.dumps(event, indent=2).encode()
                requests.append(events.signed_request(self.hookkeeper.path, body))
        time.sleep(max(0, self.started + len(self.trial.acknowledged) / rate - time.time()))
        replies = load.send(self.hookkeeper.web.port, requests)
        rig.require_accepted(replies)
        self.note("Slowest answer, ms", max(reply.seconds for reply in replies) * 1000)

    def browse(self) -> None:
        page = self.browser.get(next(self.pages)).raise_for_status()
        self.note("Slowest page, ms", page.elapsed.total_seconds() * 1000)

    def prune(self) -> None:
        started, installation = time.time(), self.hookkeeper.installation
        later = f"hookkeeper.clock.offset = {DAY - self.seconds / 15}"
        program = f"import hookkeeper.cli, hookkeeper.clock; {later}; hookkeeper.cli.main()"
        command, env = [sys.executable, "-c", program, "prune"], os.environ | installation.env
        subprocess.run(command, env=env, check=True, capture_output=True)
        self.took("prune", started)

    def reconcile(self) -> None:
        started, api = time.time(), self.hookkeeper.api
        since = clock.as_datetime(int(self.reconciled) - 2 * SETTLE_SECONDS).isoformat()
        asked = api.post("/reconciliation/runs", json={"source": "stripe", "from": since})
        run = asked.raise_for_status().json()
        while not run["finished_at"] and time.time() < started + self.seconds + 60:
            time.sleep(0.5)
            run = api.read(f"/reconciliation/runs/{run['id']}")
        if run["status"] != "complete":
            raise CheckFailed(f"A reconciliation did not complete: {run}")
        self.reconciled = started
        self.took("reconciliation", started)

    def sample(self) -> None:
        self.note("Memory (PSS), MB", self.trial.megabytes())
        self.note("Open files", self.gauges.open_files())
        self.note("WAL, MB", self.gauges.wal_bytes() / 1e6)
        self.note("Database, MB", self.gauges.database_bytes() / 1e6)
        self.note("Events so far", finished := self.hookkeeper.count_finished())
        self.note("Not yet finished", len(self.trial.acknowledged) - finished)
        if self.hookkeeper.stage.postgres:
            dead = self.gauges.dead_tuples()
            self.note("Dead tuples", dead.total())
            for table in ("events", "records", "payloads", "terms"):
                self.note(f"Dead tuples in {table}", dead[table])

    def show(self, title: str) -> None:
        rows = []
        for label, fifths in sorted(self.samples.items()):
            peaks = [max(values, default=0) for values in fifths]
            # The first fifth ends before caches are warm and pruning has freed space.
            growth = f"{peaks[4] / peaks[1]:.2f}" if peaks[1] else ""
            rows.append([label, *map(number, peaks), growth])
        rig.show([f"{title}: peak in each fifth", *"12345", "5 over 2"], rows)


def _repeat(chore: Callable[[], None], seconds: float, ended: Event) -> None:
    """Keep a fixed beat: if one prune's time delayed the next, each would have more to do."""
    due = time.monotonic() + seconds
    try:
        while not ended.wait(due - time.monotonic()):
            due = time.monotonic() + seconds
            chore()
    finally:
        ended.set()


def soak(setup: str, seconds: float, rate: int) -> None:
    with StripeDouble() as stripe:
        scope = {
            "events": [events.EVENT_TYPE],
            "objects": ["charge"],
            "settle_seconds": SETTLE_SECONDS,
            "start_at": clock.as_datetime(time.time() - 3600),
            "lookback_days": seconds / 15 / DAY,  # So that each run has as much to compare.
        }
        source = {"provider": "stripe", "secrets": [events.SECRET], "reconcile": scope}
        source |= {"api_key": stripe.api_key, "api_base": stripe.url}
        with rig.installed(setup, retention_days=1, sources={"stripe": source}) as trial:
            rig.serve(trial)
            run = Soak(trial, stripe, seconds)
            try:
                run.run(rate)
            finally:
                run.show(SETUPS[setup])
            newest = trial.contender.api.read("/events", limit=1)["items"][0]["id"]
            if trial.contender.api.get(f"/events/{newest // 2}/body").is_success:
                raise CheckFailed("An event from the middle of the run was not pruned.")


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="for each set-up")
    parser.add_argument("--rate", type=int, default=200, help="4 kB events a second")
    options = parser.parse_args()
    for setup in options.setup:
        soak(setup, options.minutes * 60, options.rate)
    print("Every event was delivered or backfilled, and finished once.")


if __name__ == "__main__":
    main()
