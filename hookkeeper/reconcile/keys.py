"""Tells an API key for another account, with which everything on either side would look missing."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from hookkeeper import clock
from hookkeeper.processing.records import key_of
from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis.contract import DAY, Api, Feed
from hookkeeper.providers.apis.errors import ApiError, Disconnected, WrongKey, stops_the_run
from hookkeeper.reconcile.work import Stage, Work
from hookkeeper.store import holdings, records, runs
from hookkeeper.store.tables.reconciliation import Part

_RECORDS, _EVENTS = 10, 25
"""How many of ours the provider must not know before the key is doubted."""
_VERDICT = "The API key seems to be for another account."


def check_mode(api: Api, accounts: Sequence[str | None]) -> None:
    """Events show a key to be for the other environment. Some objects, such as refunds, do not."""
    now = clock.now()
    for feed in api.feeds(["*"], accounts[:1]):
        try:
            next(api.list_events(feed, now - (api.event_retention or DAY), now), None)
        except ApiError as error:
            if stops_the_run(error):
                raise


def check_records(
    source: str, api: Api, types: Sequence[str], accounts: Sequence[str | None]
) -> None:
    try:
        unknown = _count_unknown(source, api, types, own_only=False)
    except Disconnected:  # A wrong key reaches no connected account, so only the platform can tell.
        unknown = _count_unknown(source, api, types, own_only=True)
    if unknown >= _RECORDS and not any(_lists_ours(source, api, t, accounts) for t in types):
        raise WrongKey(f"The provider knows none of our {unknown} newest records. {_VERDICT}")


def _count_unknown(source: str, api: Api, types: Sequence[str], *, own_only: bool) -> int:
    """Return how many of the newest records the provider lacks, or 0 if it has any."""
    unknown = 0
    for type in types:
        try:
            for record in holdings.newest_records(source, type, _RECORDS, own_only=own_only):
                wanted = Snapshot(type, record.object_id, None, account=record.account)
                if not api.fetch(wanted).deleted:
                    return 0
                unknown += 1
        except ApiError as error:
            if stops_the_run(error) or isinstance(error, Disconnected):
                raise
    return unknown


def _lists_ours(source: str, api: Api, type: str, accounts: Sequence[str | None]) -> bool:
    for account in () if type in api.unlisted_types else accounts:
        with suppress(Disconnected):
            for page in islice(api.list_objects(type, account, 0, clock.now()), 1):
                if records.read(key_of(source, state) for state in page.items):
                    return True
    return False


def check_events(work: Work, backfill: Part) -> None:
    """Another account's events must not reach our handlers, nor its silence read as clean."""
    lists = [part for part in runs.parts(work.run_id) if part.stage == Stage.EVENTS]
    if any(part.matched for part in lists):
        return
    answered = {Feed(p.subject, p.account) for p in lists if p.listed or not p.problem}
    # Accounts of ours may have left. But with strangers in their place, that excuses nothing.
    strangers = any(part.listed and part.account not in work.scope.senders for part in lists)
    delivered = holdings.delivered(work.source.name, backfill.since, backfill.until)
    ours = sum(
        count
        for type, account, count in delivered
        if work.scope.covers(type, backfill.since)
        and (strangers or answered.issuperset(work.api.feeds([type], [account])))
    )
    if ours >= _EVENTS:
        raise WrongKey(f"The provider lists none of the {ours} events that we received. {_VERDICT}")
