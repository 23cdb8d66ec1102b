"""One drill, from the first delivery to the audit."""

import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from random import Random

from benchmarks.stage import CheckFailed, wait_for
from tests.drill import traffic
from tests.drill.audit import audit
from tests.drill.faults import FAULTS
from tests.drill.site import Site

ROUND_SECONDS = 0.6


def drill(setup, *, deliveries, repeats, seed, careless=False, faults=None):
    """Inflict each fault `repeats` times, and return what the audit finds wrong."""
    random = Random(seed)
    planned = traffic.plan(deliveries, repeats, random)
    faults = (faults or FAULTS[setup]) * repeats
    random.shuffle(faults)
    size = -(-len(planned.deliveries) // len(faults))
    with ExitStack() as cleanup:
        site = Site(cleanup, setup, careless)
        background = cleanup.enter_context(ThreadPoolExecutor(1))
        for number, fault in enumerate(faults):
            portion = planned.deliveries[number * size : (number + 1) * size]
            print(f"{number * size:>7,} sent: {fault.__name__.replace('_', ' ')}", flush=True)
            sending = background.submit(site.sender.deliver, portion, ROUND_SECONDS)
            time.sleep(random.uniform(0.1, 0.5) * ROUND_SECONDS)
            fault(site, random)
            sending.result()
        with suppress(CheckFailed):  # The audit says which events never came to rest.
            wait_for(lambda: _at_rest(site), len(site.sender.acknowledged), interval=0.2)
        _summarise(site, planned)
        return audit(site, planned)


def _at_rest(site):
    query = "select count(*) from events where state not in ('pending', 'processing', 'retrying')"
    return site.hookkeeper.query(query)[0][0]


def _summarise(site, planned):
    statuses, receipts = site.sender.statuses, site.shop.receipts_asked_for()
    logged = (re.sub(r'"time":"[^"]*",', "", line) for line in site.hookkeeper.output.splitlines())
    errors = Counter(line for line in logged if '"level":"error"' in line)
    print(*(f"Logged {count:,} times: {line}" for line, count in errors.most_common(10)), sep="\n")
    print(
        f"{statuses[200]:,} deliveries of {len(site.sender.acknowledged):,} events acknowledged, "
        f"after {statuses[503]:,} refusals and {statuses[0]:,} requests with no reply.\n"
        f"{len(planned.newest):,} invoices, {len(planned.paid):,} paid. "
        f"{len(planned.crashing)} workers killed between an action and its marker. "
        f"{len(receipts) - len(set(receipts))} receipts asked for again under the same key."
    )
