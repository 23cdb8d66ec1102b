"""Erases what has outlived its retention. Event ids, ledger entries and effect keys stay."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from hookkeeper import logs
from hookkeeper.operations.pacing import Pace
from hookkeeper.settings import Settings
from hookkeeper.store import processes, pruning, wal
from hookkeeper.store.database import transaction
from hookkeeper.store.pruning import DAY, WINDOW
from hookkeeper.store.terms import SEGMENT_EVENTS

_LAST_COMPLETE_PASS = "pruned"
_REST_FACTOR = 2
_UNDO_SECONDS = DAY
"""An old dead letter that was closed just now keeps its payload and its record for this long."""


def prune_daily(settings: Settings, now: float) -> Iterator[float]:
    """The chore. A pass that was interrupted starts again, and is quick over what it had done."""
    if pruning.is_done(_LAST_COMPLETE_PASS, day := int(now // DAY)):
        return
    pruner = Pruner(settings, now)
    yield from pruner.run()
    with transaction():
        processes.start_chore(_LAST_COMPLETE_PASS, day, slack=0)
    if pruner.payloads or pruner.records:
        logs.log.info("pruned", payloads=pruner.payloads, records=pruner.records)


@dataclass
class Pruner:
    settings: Settings
    now: float
    payloads: int = 0
    records: int = 0

    def run(self) -> Iterator[float]:
        """Yield, after each small batch, the share of the pass that is done."""
        pace = Pace(_REST_FACTOR, wal.write_back)
        for share in self._batches():
            yield share
            pace.rest()

    def _batches(self) -> Iterator[float]:
        events, records = pruning.last_id("events"), pruning.last_id("records")
        latest = max(self._cutoff(name) for name in ("", *self.settings.sources))
        total = events + records + 1
        for id in self._prune_events(events, latest):
            yield id / total
        for id in self._prune_records(records, latest):
            yield (events + id) / total
        diffs = (pruning.blank_diffs(name, self._cutoff(name)) for name in self.settings.sources)
        for _ in chain(
            *diffs, pruning.drop_failure_groups(latest), pruning.drop_leftovers(self.now)
        ):
            yield 1

    def _cutoff(self, name: str) -> float:
        """A source that was taken out of the configuration may have had a longer retention."""
        if (source := self.settings.sources.get(name)) is None:
            return float("-inf")
        return self.now - DAY * (source.retention_days or self.settings.retention_days)

    def _prune_events(self, last: int, latest: float) -> Iterator[int]:
        for segment in pruning.segments_in_use():
            start = segment * SEGMENT_EVENTS
            end = min(start + SEGMENT_EVENTS, last + 1)
            yield start
            if not pruning.has_events(start, end, latest):
                continue
            for first in range(start, end, WINDOW):
                aged = pruning.finished_events(first, latest, self.now - _UNDO_SECONDS)
                expired = [e for e in aged if e.received_at < self._cutoff(e.source)]
                for count in pruning.drop_payloads(expired):
                    self.payloads += count
                    yield first
            for _ in pruning.drop_terms(segment):
                yield end - 1

    def _prune_records(self, last: int, latest: float) -> Iterator[int]:
        needed = pruning.objects_still_needed(self.now - _UNDO_SECONDS)
        kept = self.settings.keep_records
        for first in range(0, last + 1, WINDOW):
            yield first
            expired = [
                record
                for record in pruning.idle_records(first, latest)
                if record.updated_at < self._cutoff(record.key.source)
                and not (record.key in needed or record.key.type in kept or "*" in kept)
            ]
            for count in pruning.blank_records(expired):
                self.records += count
                yield first
