"""The provider's objects against the application's own table, which is never written to."""

from collections.abc import Iterator
from typing import NamedTuple

from hookkeeper import clock
from hookkeeper.iterables import batched
from hookkeeper.providers import Snapshot
from hookkeeper.providers.apis.contract import Api
from hookkeeper.reconcile import application, findings
from hookkeeper.reconcile.accounts import Search
from hookkeeper.reconcile.application import TableError
from hookkeeper.reconcile.fetching import Fetching
from hookkeeper.reconcile.objects import brief_of
from hookkeeper.reconcile.scratch import Brief, Held
from hookkeeper.reconcile.totals import Totals
from hookkeeper.reconcile.work import Stage, Work
from hookkeeper.settings.reconcile import Table
from hookkeeper.store import diffs, runs
from hookkeeper.store.diffs import TABLE, Finding
from hookkeeper.store.states import PENDING, PROCESSING
from hookkeeper.store.tables.reconciliation import Part

_BATCH = 500


class Pair(NamedTuple):
    id: str
    brief: Brief | None
    held: Held | None


def compare(work: Work, part: Part) -> None:
    table = next((t for t in work.source.reconcile.tables if t.label == part.subject), None)
    if table is None:
        raise TableError("It is no longer configured.")
    if runs.has_problem(work.run_id, Stage.OBJECTS, table.object):
        raise TableError("The provider's list was incomplete.")
    comparison = _Comparison(work, part, table)
    work.scratch.clear_rows()
    # Read after the lists, so that the application has had its chance to catch up.
    for rows in application.rows(table, work.registry.settings.path.parent):
        work.scratch.add_rows(rows)
        work.task.save({})
    comparison.run()


class _Comparison:
    def __init__(self, work: Work, part: Part, table: Table) -> None:
        self.work, self.part, self.table = work, part, table
        self.columns = set(work.scope.columns[table.label])
        self.unknown_columns = set(self.columns)
        self.fetching, self.totals = Fetching(work.api), Totals()
        self.search = Search(work.source.name, work.api, work.scope, self.fetching)
        self.live = diffs.live(work.source.name, against=TABLE, place=table.label)
        self.checked = self.deferred = self.undated = 0

    def run(self) -> None:
        work, type = self.work, self.table.object
        self.started_at, self.has_live = clock.now(), diffs.count(self.live) > 0
        for batch in batched(map(Pair._make, work.scratch.pairs(type)), _BATCH):
            self._settle(batch)
        any_listed = self.checked > 0
        for batch in batched(self._unlisted_rows(), 50):
            self._settle(batch)
        for earlier in diffs.walk(self.live, diffs.last_seen_before(self.started_at)):
            ids = [diff.subject_id for diff in earlier]
            self._settle([Pair(id, None, work.scratch.row(id)) for id in ids], in_window=False)
        self.fetching.finish()
        if any_listed and self.unknown_columns:
            raise TableError(
                f"The column `{min(self.unknown_columns)}` is not a field of a {type}, so it "
                "was not compared. Name each column as the provider names the field."
            )
        if self.undated:
            raise TableError(f"{self.undated} rows have no readable `created`.")
        work.finish(self.part, self.fetching)

    def _unlisted_rows(self) -> Iterator[Pair]:
        for held in self.work.scratch.unpaired(self.table.object, self.work.since, self.work.until):
            if held.row.created_at is None:
                self.undated += 1
            else:
                yield Pair(held.row.id, None, held)

    def _settle(self, batch: list[Pair], in_window: bool = True) -> None:
        work, agreed, found = self.work, [], []
        observed_at = work.listed_at
        for listed in batch:
            pair, recent = self._confirmed(listed)
            if pair is None:
                continue
            finding = self._judge(pair)
            if finding is None:
                agreed.append(pair)
            elif recent:
                self.deferred += 1
            else:
                found.append((pair, finding))
                changed_meanwhile = pair.brief != listed.brief
                observed_at = clock.now() if changed_meanwhile else observed_at
        accounts = {pair.id: finding.account for pair, finding in found}
        moving = work.motion.moving(accounts, observed_at, (PENDING, PROCESSING))
        found = [(pair, finding) for pair, finding in found if pair.id not in moving]
        self.deferred += len(moving)
        if in_window:
            self._count(agreed + [pair for pair, _ in found])
        with work.saving():
            if in_window or work.is_routine:
                work.report([finding for _, finding in found])
            if self.has_live:
                gone = [pair.id for pair in agreed]
                diffs.close(work.source.name, TABLE, self.table.label, gone, clock.now())
            self.part.listed, self.part.deferred = self.checked, self.deferred
            self.part.totals = self.totals.stored()

    def _confirmed(self, pair: Pair) -> tuple[Pair | None, bool]:
        """Fetch the object of a row that seems wrong. Also return whether it has just changed."""
        if pair.brief:
            values = pair.brief.values  # It also has the columns of other tables of this object.
            if not values.keys() <= self.columns:
                values = {name: values[name] for name in values if name in self.columns}
                pair = pair._replace(brief=pair.brief._replace(values=values))
            self.unknown_columns -= values.keys()
            if pair.held is None or self._judge(pair) is None:
                return pair, False
        work, row = self.work, (self.table.object, pair.id, pair.held and pair.held.row.created_at)
        if pair.brief:
            state = self.search.ask(*row, pair.brief.account, was_seen=True)
        else:
            state = self.search.find(*row)
        if state is None:  # The report gives the reason.
            return None, False
        if pair.brief and state.deleted:  # It was listed, so a later run's lists will tell.
            return pair, False
        pair, updated_at = refreshed(work.api, pair, state, self.columns)
        return pair, updated_at >= work.motion.settled_at

    def _judge(self, pair: Pair) -> Finding | None:
        return findings.of_row(self.work.api, self.table, *pair)

    def _count(self, pairs: list[Pair]) -> None:
        for _, brief, held in pairs:
            self.checked += 1
            ours = held and findings.row_facts(self.work.api, self.table, held, brief)
            if ours and brief and ours.amount is None:  # The query does not select the amount.
                brief = brief._replace(amount=None)
            if held or (brief and self.table.needs_row(brief.status)):
                self.totals.add(self.table.object, brief, ours)


def refreshed(api: Api, pair: Pair, state: Snapshot, columns: set[str]) -> tuple[Pair, float]:
    """Return the pair with the provider's present state, and when that last changed."""
    facts = findings.facts_at_provider(api, state)
    if facts is None:
        return pair._replace(brief=None), 0
    return pair._replace(brief=brief_of(state, facts, columns)), facts.updated_at or 0
