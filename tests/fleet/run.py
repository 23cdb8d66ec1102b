"""One run of the fleet, from the first delivery to the audit."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from random import Random

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.stage import CheckFailed, wait_for
from hookkeeper.store import counters, processes
from hookkeeper.store.database import transaction
from tests.drill import traffic
from tests.drill.audit import audit
from tests.drill.run import ROUND_SECONDS
from tests.fleet.machines import ROLES, Fleet
from tests.support import access
from tests.support.installation import eventually

FORGERIES = 20
"""For each source at each receiver, which is enough for an alert."""


def run_fleet(*, size, deliveries, rounds, seed):
    """In each round, kill a machine of each role and add a new one. Return what is wrong."""
    random = Random(seed)
    planned = traffic.plan(deliveries, 1, random)
    with ExitStack() as cleanup:
        fleet = Fleet(cleanup)
        for role in ["worker"] * size + ["web"] * size:
            fleet.add(role)
        _pretend_a_night_was_missed(fleet)
        for _ in range(size):
            fleet.add("scheduler")
        browser = cleanup.enter_context(access.client(fleet.hookkeeper))
        access.log_in(browser, access.add_user(fleet.hookkeeper))
        # A machine that dies as it sends a message may repeat it, so none is killed meanwhile.
        _forge(fleet, "stripe")
        _await_messages(fleet, 2)

        senders = cleanup.enter_context(ThreadPoolExecutor(size))
        each = -(-len(planned.deliveries) // rounds)
        for start in range(0, len(planned.deliveries), each):
            portion = planned.deliveries[start : start + each]
            seconds = max(ROUND_SECONDS * len(ROLES), each / 1000)
            sending = [
                senders.submit(fleet.sender.deliver, portion[n::size], seconds) for n in range(size)
            ]
            for role in random.sample(ROLES, len(ROLES)):
                time.sleep(random.uniform(0.1, 0.3) * seconds)
                fleet.kill_the_oldest(role)
            for role in reversed(ROLES):
                fleet.add(role)
            for each_sender in sending:
                each_sender.result()

        _forge(fleet, "billing")
        with suppress(CheckFailed):  # The audit says which events never finished.
            wait_for(lambda: _finished(fleet), len(fleet.sender.acknowledged), interval=0.2)
        _await_messages(fleet, 3)
        _await_more_checks(fleet)
        return audit(fleet, planned) + [
            f"{title}: expected {expected}, but found {found}"
            for title, (expected, found) in _as_one_system(fleet, browser, size).items()
            if Counter(expected) != Counter(found)
        ]


def _finished(fleet):
    with fleet.hookkeeper.app.app_context():
        return sum(counters.by_state()[state] for state in ("done", "recorded"))


def _pretend_a_night_was_missed(fleet):
    """Each scheduler then wants to make it up as it starts."""
    with fleet.hookkeeper.app.app_context(), transaction():
        processes.start_chore("nightly-since:billing", 0)


def _forge(fleet, source):
    """Return once they are counted, which a receiver does a moment after it answers."""
    receivers = fleet.machines["web"] * FORGERIES
    headers = {"Stripe-Signature": f"t={time.time():.0f},v1={'0' * 64}"}
    with fleet.hookkeeper.app.app_context():
        total = counters.total("rejected") + len(receivers)
        for receiver in receivers:
            receiver.http.post(f"/hooks/{source}", content=b"{}", headers=headers)
        eventually(lambda: counters.total("rejected") >= total)


def _topics(fleet):
    """Return the source of each message about reconciliation or rejections, and which it was."""
    titles = (json.loads(received.body)["title"] for received in fleet.channel.received)
    return [
        (source, topic)
        for title in titles
        for source in fleet.config["sources"]
        for topic in ("Reconciliation", "rejected")
        if source in title and topic in title and "Cleared" not in title
    ]


def _await_messages(fleet, count):
    unsent = "select 1 from notifications"
    eventually(lambda: len(set(_topics(fleet))) >= count and not fleet.hookkeeper.query(unsent))


def _await_more_checks(fleet):
    """Give an alert that was going to repeat the chance to."""
    query = "select period from chore_runs where name = 'hookkeeper.alerts.watch:check'"
    [(now,)] = fleet.hookkeeper.query(query)
    eventually(lambda: fleet.hookkeeper.query(query)[0][0] >= now + 2)


def _as_one_system(fleet, browser, size):
    receivers, query = fleet.machines["web"], fleet.hookkeeper.query
    token = {"Authorization": f"Bearer {access.token(fleet.hookkeeper)}"}
    metrics = [_counts(each.http.get("/metrics", headers=token).text) for each in receivers]
    truth = Counter(
        hookkeeper_events=len(fleet.sender.acknowledged),
        hookkeeper_events_received_total=len(fleet.sender.acknowledged),
        hookkeeper_events_finished_total=len(fleet.sender.acknowledged),
        hookkeeper_rejections_total=2 * size * FORGERIES,
    )
    return {
        "Nightly runs": ([("nightly", "complete")], query("select actor, status from runs")),
        "Messages": (
            [("billing", "Reconciliation"), ("billing", "rejected"), ("stripe", "rejected")],
            _topics(fleet),
        ),
        "A login from a receiver that was since killed": (
            [200] * size,
            [browser.get(f"{each.url}/account").status_code for each in receivers],
        ),
        "Metrics at each receiver": (
            [*truth.items()] * size,
            [(name, counts[name]) for counts in metrics for name in truth],
        ),
    }


def _counts(exposition):
    """Return each metric's sum over its labels."""
    counts = Counter()
    for family in text_string_to_metric_families(exposition):
        for sample in family.samples:
            counts[sample.name] += sample.value
    return counts
