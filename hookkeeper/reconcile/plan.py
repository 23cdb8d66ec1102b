"""Fixes a run's scope and windows, and lays out its parts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hookkeeper import clock
from hookkeeper.processing.registry import Registry
from hookkeeper.providers.apis.contract import DAY, Api, Feed
from hookkeeper.reconcile import accounts, application, keys, scope
from hookkeeper.reconcile.application import TableError
from hookkeeper.reconcile.work import Stage
from hookkeeper.settings import Source
from hookkeeper.store import holdings, runs
from hookkeeper.store.tables.reconciliation import Part, Run
from hookkeeper.times import describe_range

OVERLAP = 3 * DAY
"""Each run looks again at the last days' events, in case a list was late or a backup restored."""


def origin_of(source: Source) -> float | None:
    if source.reconcile.start_at:
        return source.reconcile.start_at.timestamp()
    earlier = runs.latest_planned(source.name)  # The first event may have been pruned since.
    known = [at for at in (earlier and earlier.origin, holdings.first_delivery(source.name)) if at]
    return math.floor(min(known)) if known else None


def object_types(source: Source, api: Api) -> list[str]:
    """Return the types whose records are compared."""
    asked = source.reconcile.objects
    if asked is None:
        described = source.api.objects or not api.feeds(["*"], [None])
        asked = list(api.object_types) if described else []
    return list(dict.fromkeys(asked))


@dataclass
class Plan:
    """Made without a write, since it asks the provider."""

    source: Source
    api: Api
    registry: Registry
    asked_since: float | None
    asked_until: float | None
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        source, self.now = self.source, clock.now()
        self.origin = origin_of(source)
        self.until = min(self.asked_until or math.inf, self.now - source.reconcile.settle_seconds)
        earlier = runs.latest_planned(source.name)
        self.scope = scope.find(source, self.api, self.registry, earlier)
        self.scope.objects = object_types(source, self.api)
        self.lists_events = bool(self.api.feeds(["*"], [None]))
        if self.origin is None and self.asked_since is None:
            self.gaps.append("Nothing has been delivered yet, so there is no history to compare.")
        start = self.origin or self.until if self.asked_since is None else self.asked_since
        self.since = self._events_start(start)
        self.objects_since = self._objects_start(start)
        accounts.choose(source, self.api, self.scope, earlier, self.since)
        self.accounts = self.scope.accounts
        self.notes += accounts.notes(source, self.scope)
        self.feeds: Sequence[Feed] = ()
        if self.scope.types:
            self.feeds = self.api.feeds(list(self.scope.types), self.accounts)
        if self.api.has_versioned_events and self.scope.api_version is None:
            self.scope.api_version = holdings.delivered_version(source.name, self.origin or 0)
            self.api.endpoint_version = self.scope.api_version

    def _events_start(self, start: float) -> float:
        owed = start
        if self.asked_since is None and (covered := runs.covered_until(self.source.name)):
            if covered <= self.until:
                owed, start = max(start, covered), max(start, covered - OVERLAP)
            else:  # An end that earlier runs have passed asks for the days before it again.
                owed = start = max(start, self.until - OVERLAP)
        horizon = self.now - (self.api.event_retention or self.now)
        if owed < horizon:
            span = self._span(owed, min(horizon, self.until))
            title = self.source.sender.title
            self.gaps.append(f"Events {span} were not checked: {title} no longer lists them.")
        return min(max(start, horizon), self.until)

    def _objects_start(self, start: float) -> float:
        days = self.source.reconcile.lookback_days
        self.heard_since = self.now - days * DAY if days else 0
        if self.asked_since is None:
            start = max(start, self.heard_since)
        compares = self.scope.objects or self.source.reconcile.tables
        if compares and (horizon := self.api.object_horizon()):
            said = f"Objects created {self._span(None, horizon)} are hidden from this API key."
            hides_what_was_asked = self.asked_since is not None and start < horizon
            (self.gaps if hides_what_was_asked else self.notes).append(said)
            start = max(start, horizon)
        return min(start, self.until)

    def _span(self, since: float | None, until: float) -> str:
        return describe_range(since, until, self.registry.settings.timezone)

    def look_before_leaping(self) -> None:
        keys.check_records(self.source.name, self.api, self.scope.objects, self.accounts)
        for table in self.source.reconcile.tables:
            try:
                folder = self.registry.settings.path.parent
                self.scope.columns[table.label] = application.columns(table, folder)
            except TableError as error:
                self.gaps.append(f"The table {table.label} was not checked. {error}")
        if self.lists_events and not self.scope.types:
            self.gaps.append("No type of event is in scope. Name some in `reconcile.events`.")
        if not self.accounts:
            self.gaps.append("No account is connected, so there is nothing to compare.")
        if not self.scope.enabled:
            self.gaps.append("The provider has disabled this endpoint and sends nothing to it.")
        if self.since >= self.until and not self.gaps:
            self._explain_empty_window()

    def _explain_empty_window(self) -> None:
        if self.until == self.asked_until:
            self.gaps.append("The range ends before the source's history starts. Give its start.")
        elif self.asked_since is not None:
            self.gaps.append("Everything in the range is newer than settle_seconds.")
        else:
            self.notes.append("All of the source's history is newer than settle_seconds.")

    def apply(self, run: Run) -> None:
        run.origin, run.since, run.until = self.origin, self.since, self.until
        run.objects_since, run.scope = self.objects_since, self.scope.stored()
        run.gaps, run.notes = self.gaps, self.notes
        runs.add(*self._lists(run, self.since, self.objects_since), *self._passes(run))

    def extend(self, run: Run) -> None:
        """A resumed run also takes in what has happened since it stopped."""
        if run.until is not None and self.until > run.until:
            self.scope, start = scope.Scope.of(run), max(run.until, self.origin or 0)
            runs.add(*self._lists(run, start, start))
            run.until = self.until
        runs.reopen_parts(run.id, (Stage.BACKFILL, Stage.SWEEP, Stage.REPAIR, Stage.TABLE))

    def _lists(self, run: Run, since: float, objects_since: float) -> Iterator[Part]:
        for feed in self.feeds if since < self.until else ():
            yield self._part(run, Stage.EVENTS, feed.name, since, feed.account)
        tables = [t.object for t in self.source.reconcile.tables if t.label in self.scope.columns]
        for type in dict.fromkeys(self.scope.objects + tables):
            if type not in self.api.unlisted_types and objects_since < self.until:
                for account in self.accounts:
                    yield self._part(run, Stage.OBJECTS, type, objects_since, account)

    def _passes(self, run: Run) -> Iterator[Part]:
        if self.feeds:
            yield self._part(run, Stage.BACKFILL, "events", self.since)
        for type in self.scope.objects:
            for account in () if type in self.api.unlisted_types else self.accounts:
                yield self._part(run, Stage.OLDER, type, self.heard_since, account)
            yield self._part(run, Stage.SWEEP, type, self.heard_since)
            yield self._part(run, Stage.REPAIR, type, self.objects_since)
        for label in self.scope.columns:
            yield self._part(run, Stage.TABLE, label, self.objects_since)

    def _part(
        self, run: Run, stage: Stage, subject: str, since: float, account: str | None = None
    ) -> Part:
        span = {"since": since, "until": self.until}
        return Part(run_id=run.id, stage=stage, subject=subject, account=account, **span)
