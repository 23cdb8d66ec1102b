"""What a list of events shows, wherever it appears."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookkeeper.dashboard.veil import with_masked_reasons
from hookkeeper.operations.event_filter import Page
from hookkeeper.operations.events import APPLIES_TO
from hookkeeper.store import causes, history
from hookkeeper.store.effects import EffectNote
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.tables.desk import Cause


@dataclass(frozen=True)
class Listing:
    rows: Sequence[EventRow]
    causes: dict[str, Cause]
    effects: dict[int, list[EffectNote]]
    next: str | None = None
    looked_back_to: float | None = None

    def row(self, pk: int) -> EventRow:
        return next(row for row in self.rows if row.id == pk)


def of_page(page: Page) -> Listing:
    return Listing(
        with_masked_reasons(page.rows),
        causes.named(row.cause for row in page.rows if row.cause),
        history.effects_of(row.id for row in page.rows),
        page.next,
        page.looked_back_to,
    )


def actions_for(states: Sequence[str]) -> list[str]:
    return [action for action, open_to in APPLIES_TO.items() if not open_to.isdisjoint(states)]
