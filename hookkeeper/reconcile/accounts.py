"""Which of a platform's accounts a run lists, and in which it looks for a table's row."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from hookkeeper import clock
from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis.contract import Api, Feed
from hookkeeper.providers.apis.errors import ApiError, Disconnected
from hookkeeper.reconcile.fetching import Fetching
from hookkeeper.reconcile.scope import Scope
from hookkeeper.settings import Source
from hookkeeper.store import holdings, records, runs
from hookkeeper.store.records import RecordKey
from hookkeeper.store.tables.reconciliation import Run

MOST_UNLISTED = 100
"""Each account costs a request for each row that seems to be missing."""


def choose(source: Source, api: Api, scope: Scope, earlier: Run | None, since: float) -> None:
    """Fill in the scope's accounts."""
    if not api.has_accounts:
        scope.accounts = [None]
        return
    before = Scope.of(earlier) if earlier else Scope()
    # Only a source's first run reads its whole history.
    seen = holdings.accounts(source.name, min(since, earlier.started_at) if earlier else 0)
    # An account whose events have all been missed lately is the one that matters most.
    seen |= set(before.senders)
    scope.senders = sorted(seen, key=str)
    scope.disconnected = {id: at for id, at in before.disconnected.items() if _is_lost(api, id)}
    if source.accounts:
        seen = (seen & {None}) | set(source.accounts)
    listed, owed = list(api.accounts(seen)), set[str | None](source.accounts)
    if earlier and scope.disconnected:  # One that still sends has not left: the key is at fault.
        owed |= holdings.accounts(source.name, earlier.started_at)
    if source.api.accounts == "all":  # One that has left is no longer in the provider's list.
        listed = list(dict.fromkeys([*listed, *filter(None, [*before.accounts, *seen])]))
    else:
        owed.update(source.api.accounts)
    scope.accounts = [id for id in listed if id in owed or id not in scope.disconnected]


def _is_lost(api: Api, account: str) -> bool:
    """It may have connected again, or the key that could not reach it may have been wrong."""
    now = clock.now()
    try:
        next(api.list_events(Feed(account=account), now, now))
    except ApiError as error:
        if error.status != 403:
            raise
        return isinstance(error, Disconnected)
    return False


def notes(source: Source, scope: Scope) -> Iterator[str]:
    if any(scope.accounts) and not (source.accounts or source.api.accounts):
        yield (
            "Only the connected accounts that have sent an event are listed. "
            'To list every one, set `api.accounts = "all"`.'
        )
    if None not in scope.accounts:
        yield "The platform's own account is not listed, because it has sent no event here."
    if left_out := scope.disconnected.keys() - scope.accounts:
        yield f"Disconnected accounts that are left out: {len(left_out):,}."


def give_up(run_id: int, account: str) -> None:
    """Let later runs leave out a disconnected account. The caller commits."""
    if run := runs.get(run_id):
        scope = Scope.of(run)
        scope.disconnected.setdefault(account, clock.now())
        run.scope = scope.stored()


def try_again(run: Run) -> None:
    """For a run that starts over, and must again be partial for each account that it has lost."""
    scope = Scope.of(run)
    if lost := scope.disconnected.keys() & scope.accounts:
        scope.disconnected = {id: at for id, at in scope.disconnected.items() if id not in lost}
        run.scope = scope.stored()


class Search:
    """A row does not say whose object it is, so it is gone only if no account has it."""

    def __init__(self, source: str, api: Api, scope: Scope, fetching: Fetching) -> None:
        self._source, self._api, self._scope, self._fetching = source, api, scope, fetching

    def find(self, type: str, id: str, created_at: float | None) -> Snapshot | None:
        """Return None if the provider does not say."""
        key = RecordKey(self._source, type, id)
        if not self._api.has_accounts:
            return self.ask(type, id, created_at, None)
        if record := records.read([key]).get(key):
            return self.ask(type, id, created_at, record.account)
        for account in self._candidates():
            state = self.ask(type, id, created_at, account)
            if state is None or not state.deleted:
                return state
        if doubt := self._doubt(created_at or 0):
            self._fetching.unconfirmed[doubt] += 1
            return None
        return state

    def ask(
        self,
        type: str,
        id: str,
        created_at: float | None,
        account: str | None,
        *,
        was_seen: bool = False,
    ) -> Snapshot | None:
        wanted = Snapshot(type, id, None, at=created_at, created=True, account=account)
        return self._fetching.fetch(wanted, was_seen=was_seen)

    def _candidates(self) -> Iterator[str | None]:
        known = dict.fromkeys([*self._scope.accounts, None])
        yield from (id for id in known if id not in self._scope.disconnected)
        yield from self._unlisted or ()

    def _doubt(self, created_at: float) -> str | None:
        if self._unlisted is None:
            return (
                "They may be of a connected account that was not asked. "
                'Let the API key read accounts, and set `api.accounts = "all"`.'
            )
        if any(created_at < at for at in self._scope.disconnected.values()):
            return "They may be of an account that has been disconnected."
        return None

    @cached_property
    def _unlisted(self) -> list[str] | None:
        """The connected accounts outside the scope, or None if they cannot all be asked."""
        listed = set(self._scope.accounts)
        others = (id for id in self._api.connected_accounts() if id not in listed)
        try:
            found = list(islice(others, MOST_UNLISTED + 1))
        except ApiError as error:
            if error.status not in (400, 403, 404):
                raise
            # A restricted key need not see accounts, and most keys are not a platform's.
            return None if any(listed) or any(self._scope.senders) else []
        return found if len(found) <= MOST_UNLISTED else None
