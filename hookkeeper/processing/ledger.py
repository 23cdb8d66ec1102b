"""`ctx.ledger`: postings, buffered so that a batch of steps shares one commit."""

import threading

from hookkeeper import clock
from hookkeeper.errors import PermanentError
from hookkeeper.processing.keys import effect_key
from hookkeeper.providers.money import from_minor_units
from hookkeeper.settings import Source
from hookkeeper.store import ledger
from hookkeeper.store.database import current_transaction
from hookkeeper.store.effects import EffectNote
from hookkeeper.store.ledger import Entry


class LedgerConflict(PermanentError):
    pass


class Postings:
    """The postings of one batch of steps, which are all about different events."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Held around a transaction that writes them while a handler may be running."""
        self.waiting: list[tuple[Entry, EffectNote]] = []
        self.conflicts: dict[int, LedgerConflict] = {}

    def write(self) -> dict[int, LedgerConflict]:
        """Write those that wait, and return the batch's conflicts so far by event."""
        waiting, conflicts = list(self.waiting), dict(self.conflicts)
        for (entry, note), earlier in zip(
            waiting, ledger.post([e for e, _ in waiting]), strict=True
        ):
            note.skipped, note.done_by = earlier is not None, (earlier and earlier.event_pk) or None
            if earlier and (earlier.amount, earlier.currency) != (entry.amount, entry.currency):
                conflicts[entry.event_pk] = LedgerConflict(
                    f"The {entry.action} {entry.reference} is in the ledger as {earlier.amount} "
                    f"{earlier.currency}, but this event posts {entry.amount} {entry.currency} "
                    "(in minor units)."
                )

        def forget() -> None:
            del self.waiting[: len(waiting)]
            self.conflicts = conflicts

        current_transaction().after_commit.append(forget)
        return conflicts


class Ledger:
    def __init__(
        self, source: Source, event_pk: int, postings: Postings, effects: list[EffectNote]
    ) -> None:
        self._source, self._event_pk = source, event_pk
        self._postings, self._effects = postings, effects

    def post(
        self, reference: str | int, amount: int, currency: str, action: str = "payment"
    ) -> None:
        """Enter an amount once per reference and action, in the provider's minor units."""
        key = effect_key(self._source.name, action, reference)
        minor, code = from_minor_units(amount, currency, self._source.sender.exponents)
        if minor is None or code is None:
            raise PermanentError(
                "A ledger entry needs a whole number of minor units and a three-letter currency, "
                f"not {amount!r} {currency!r}."
            )
        entry = Entry(*key, minor, code, self._event_pk, clock.now())
        note = EffectNote("ledger", key.action, key.reference, minor, code)
        self._postings.waiting.append((entry, note))
        self._effects.append(note)
