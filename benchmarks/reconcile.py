"""Measures `hookkeeper import` and `hookkeeper reconcile` against the simulated Stripe.

Each charge is compared with its record, and then also with a row of a shop's table. One in a
thousand differs, and the run must find exactly those. Meanwhile `serve` takes 20 deliveries a
second. Times include the command's start-up. The whole range takes about ten minutes:
  python -m benchmarks.reconcile --objects 10000 100000 1000000
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import quantiles
from threading import Event, Thread

import httpx
import msgspec

from hookkeeper import clock, settings
from hookkeeper.demo.installation import THIS_HOOKKEEPER, Installation
from hookkeeper.demo.stripe_double import StripeDouble
from hookkeeper.testing import SECRET, sign, stripe_event
from tests.support.servers import Postgres

DAY = 86_400


def charges(count: int, now: int) -> Iterator[dict[str, object]]:
    for n in range(count):
        id = f"ch_{n * 0x9E3779B97F4A7C15 % 2**64:024x}"  # In no order, like Stripe's.
        yield {"id": id, "created": now - 20 * DAY + n * DAY // count, "amount": 100 + n % 9000}


def timed(site: Installation, count: int, *arguments: str) -> tuple[str, bytes]:
    """Return the command's speed, processor time and peak memory, and then its output."""
    started = time.perf_counter()
    command = subprocess.Popen(
        [*THIS_HOOKKEEPER, *arguments],
        env=os.environ | site.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    assert command.stdout
    output = command.stdout.read()
    usage = os.wait4(command.pid, 0)[2]
    rate, busy = count / (time.perf_counter() - started), usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{rate:>8,.0f}/s {busy:>6.1f} s of processor {peak:>4.0f} MB", output


@contextmanager
def deliveries(url: str, source: settings.Source) -> Iterator[list[float]]:
    """Yield the seconds that each answer took: infinity unless it was a 200."""
    seconds, ended = [], Event()

    def deliver() -> None:
        with httpx.Client(trust_env=False, timeout=30) as client:
            while not ended.wait(0.05):
                request = sign(source, stripe_event("invoice.created", {"id": "in_1"}))
                reply = client.post(url, content=request.body, headers=request.headers)
                seconds.append(reply.elapsed.total_seconds() if reply.is_success else float("inf"))

    sender = Thread(target=deliver)
    sender.start()
    try:
        yield seconds
    finally:
        ended.set()
        sender.join()


def measure(count: int, database_url: str | None, stack: ExitStack) -> None:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    stripe, now = stack.enter_context(StripeDouble()), int(clock.now())
    stripe.create_many("charge", charges(count, now))
    with closing(sqlite3.connect(folder / "shop.db")) as shop, shop:
        shop.execute("create table payments (id, created, amount)")
        shop.executemany(
            "insert into payments values (:id, :created, :amount)", charges(count, now)
        )
    table = {"object": "charge", "database_url": "sqlite:///shop.db"}
    table["query"] = "select * from payments"
    scope = {"events": ["charge.*"], "objects": ["charge"]}
    scope["start_at"] = clock.as_datetime(now - 21 * DAY)

    def install(**reconcile: object) -> Installation:
        source = {"provider": "stripe", "secrets": [SECRET], "reconcile": scope | reconcile}
        source |= {"api_key": stripe.api_key, "api_base": stripe.url}
        config = {"sources": {"stripe": source}, "database_url": database_url or "sqlite:///h.db"}
        return Installation(folder, msgspec.toml.encode(config).decode())

    def show(name: str, figures: str) -> None:
        print(f"{count:>9,} {name:18}{figures}", flush=True)

    site = install()
    show("import", timed(site, count, "import", "stripe")[0])
    planted = [str(charge["id"]) for n, charge in enumerate(charges(count, now)) if n % 1000 == 0]
    with site.role("serve") as server:
        source = settings.load(folder / "hookkeeper.toml").sources["stripe"]
        for name, tables in (("records", []), ("records and table", [table])):
            site = install(tables=tables)
            for id in planted:
                stripe.update(id, event=None, amount=1 + len(tables))
            with deliveries(f"http://127.0.0.1:{server.port}/hooks/stripe", source) as answers:
                figures, output = timed(site, count, "reconcile", "stripe", "--json")
            report = json.loads(output)
            found = sorted(diff["id"] for diff in report["diffs"])
            if (report["status"], found) != ("complete", sorted(planted * (1 + len(tables)))):
                sys.exit(f"{report['status']}, with {len(found)} diffs: {report['not_checked']}")
            p99 = quantiles(answers, n=100, method="inclusive")[98]
            show(name, f"{figures}  receiver p99 {p99:.3f} s, slowest {max(answers):.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--objects", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--postgres", action="store_true", help="use a throwaway PostgreSQL")
    options = parser.parse_args()
    for count in options.objects:
        with ExitStack() as stack:
            url = stack.enter_context(Postgres()).create_database() if options.postgres else None
            measure(count, url, stack)


if __name__ == "__main__":
    main()
