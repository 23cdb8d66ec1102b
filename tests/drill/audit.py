"""Compares what Hookkeeper and the shop hold with the sender's own log."""

import json
from collections import Counter

from benchmarks.load import NO_REPLY

FAIR_REPLIES = {200, 503, NO_REPLY}
PAYMENTS = ("_paid", "_payment_succeeded")


def audit(site, traffic):
    """Return what is wrong, as a sentence for each promise that was broken."""
    query, acknowledged = site.hookkeeper.query, site.sender.acknowledged
    payments = [(id, invoice["total"]) for id, invoice in traffic.paid.items()]
    keys = set(site.shop.receipts_asked_for())
    records = query("select object_id, data, rivals from records")
    comparisons = {
        "Replies that are neither 200 nor 503": ([], set(site.sender.statuses) - FAIR_REPLIES),
        "Finished events": (
            [(id, "done" if id.endswith(PAYMENTS) else "recorded") for id in acknowledged],
            query("select event_id, state from events"),
        ),
        "Stored bodies": (
            acknowledged.items(),
            query("select event_id, body from events join payloads on event_pk = id"),
        ),
        "Counts by state": (
            query("select state, count(*) from events group by state"),
            query("select state, sum(count) from event_counts group by 1 having sum(count) <> 0"),
        ),
        "Ledger entries": (payments, query("select reference, amount from ledger_entries")),
        "Ledger totals": (
            [(len(payments), sum(amount for _, amount in payments))],
            query(
                "select sum(entries), sum(billions) * 1000000000 + sum(units) from ledger_totals"
            ),
        ),
        "Credits": (payments, site.shop.credited()),
        "Receipts, one idempotency key each": (list(traffic.paid), [id for id, _ in keys]),
        "Receipts, no key shared": ({key for _, key in keys}, [key for _, key in keys]),
        "Newest records": (
            [(id, _canonical(invoice), None) for id, invoice in traffic.newest.items()],
            [(id, _canonical(json.loads(data)), rivals) for id, data, rivals in records],
        ),
        "Planned crashes": (traffic.crashing, [path.name for path in site.shop.crashes.iterdir()]),
    }
    return [
        f"{title}: {sentence}"
        for title, (expected, found) in comparisons.items()
        if (sentence := _difference(Counter(expected), Counter(found)))
    ]


def _canonical(invoice):
    return json.dumps(invoice, sort_keys=True)


def _difference(expected, found):
    sides = {"missing": expected - found, "in excess": found - expected}
    return "; ".join(
        f"{items.total()} {side}, such as {next(iter(items))!r:.300}"
        for side, items in sides.items()
        if items
    )
