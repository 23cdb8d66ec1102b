"""Understands what someone typed or pasted into the search box."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from hookkeeper.errors import UserError
from hookkeeper.masking import EMAIL, MASK, PROVIDERS_ID, mask_text
from hookkeeper.operations import payloads
from hookkeeper.operations.field_search import WRAPPING, FieldSearch, as_typed, values_at
from hookkeeper.store import event_lists, terms
from hookkeeper.store.event_lists import EventRow
from hookkeeper.store.event_order import START
from hookkeeper.text import as_key

MAX_VALUES = 500
_FEW = 1000
_FOLLOWED = 100
"""How many of an email's newest events are followed to the customer's other events."""

_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_FIELD = re.compile(r"([\w$][\w.\[\]$-]{0,200}) ?:(?!//)(.+)")
_CUSTOMER_EMAILS = [
    path.split(".")
    for path in (
        *("email", "email_address", "customer_email", "receipt_email", "buyer_email_address"),
        *("customer.email", "customer_details.email", "billing_details.email"),
    )
]
_CUSTOMER_LINKS = [
    path.split(".")
    for path in ("customer", "customer.id", "customer_id", "payment_intent", "invoice", "charge")
]


@dataclass(frozen=True)
class Lookup:
    """Events that mention any of some values."""

    values: list[str]
    related: set[str] = field(default_factory=set)
    """The ids of the customers, and of their payments, that the emails among them lead to."""
    traced: dict[frozenset[str], list[int]] = field(default_factory=dict)
    """Every match of the values that following the emails has already searched for."""

    @property
    def is_email(self) -> bool:
        return all(map(EMAIL.fullmatch, self.values))

    def masked(self) -> str:
        """Any value but an id may be a name or a passport number from someone's metadata."""
        return ", ".join(
            mask_text(value) if PROVIDERS_ID.fullmatch(value) or EMAIL.fullmatch(value) else MASK
            for value in self.values
        )

    def newest(self, before: int, limit: int) -> list[int]:
        if self._all is not None:
            return [pk for pk in self._all if pk < before][:limit]
        return self._fetch(before, limit)

    def unknown(self) -> list[str]:
        """Return the values that no event mentions."""
        known = {*terms.known_among(self.values, self._all), *self._named.values()}
        return [value for value in self.values if value not in known]

    @cached_property
    def _all(self) -> list[int] | None:
        """Every match, unless there are many. Rows and counts then share one pass of the index."""
        found = self._fetch(START.id, _FEW + 1)
        return found if len(found) <= _FEW else None

    @cached_property
    def _named(self) -> dict[int, str]:
        """An event's id finds it even before a worker has indexed it, and after it is erased."""
        return event_lists.named([as_key(value) for value in self.values])

    def _fetch(self, before: int, limit: int) -> list[int]:
        untraced = {*self.values, *self.related}.difference(*self.traced)
        found = chain(terms.mentions(untraced, before, limit), self._named, *self.traced.values())
        return sorted({pk for pk in found if pk < before}, reverse=True)[:limit]


def understand(typed: str) -> Lookup | FieldSearch | None:
    text = _INVISIBLE.sub("", typed).strip().removeprefix("mailto:")
    pieces = [piece for part in re.split(r"[\r\n\t,;]", text) if (piece := _bare(part))]
    _refuse_too_many(pieces)
    if not pieces:
        return Lookup([text]) if text else None
    if (match := _FIELD.fullmatch(text)) and Lookup(pieces[:1]).unknown():
        return FieldSearch(re.findall(r"[^.\[\]]+", match[1]), as_typed(match[2]))
    if pieces != [text] and not Lookup([text]).unknown():
        pieces = [text]
    # A value may have spaces in it. If none such is known, they part several values.
    apart = set(Lookup([piece for piece in pieces if len(piece.split()) > 1]).unknown())
    words = (word for p in pieces for word in (map(_bare, p.split()) if p in apart else [p]))
    values = list(dict.fromkeys(filter(None, words))) or [text]
    _refuse_too_many(values)
    emails = {value.casefold() for value in values if EMAIL.fullmatch(value)}
    return _following(values, emails) if emails else Lookup(values)


def _refuse_too_many(values: list[str]) -> None:
    if len(values) > MAX_VALUES:
        raise UserError(f"Search for up to {MAX_VALUES} values at a time, not {len(values):,}.")


def _following(values: list[str], emails: set[str]) -> Lookup:
    """Follow an email only where it is the customer's own, not, say, the merchant's."""
    related: set[str] = set()
    traced, limit = {}, _FOLLOWED + 2 * len(emails)

    def mentioning(wanted: set[str]) -> list[EventRow]:
        if len(found := terms.mentions(wanted, START.id, limit)) < limit:
            traced[frozenset(wanted)] = found
        return sorted(event_lists.rows(found).values(), reverse=True)

    newest = mentioning({value for value in values if value.casefold() in emails})
    followed = payloads.affordable(row for row in newest if not payloads.is_large(row))
    for event in payloads.read([row.id for row in followed]):
        data = event.object
        own = (value for path in _CUSTOMER_EMAILS for value in values_at(data, path))
        if event.snapshot and not emails.isdisjoint(map(as_typed, own)):
            links = (value for path in _CUSTOMER_LINKS for value in values_at(data, path))
            related.update(str(link) for link in links if type(link) in (str, int))
            related.add(event.snapshot.id)
    # A refund or a dispute names only its payment, so the customer's payments count too.
    theirs = mentioning(related)
    payments = (row.object_id for row in theirs if row.object_id and row.amount is not None)
    return Lookup(values, related | set(payments), traced)


def _bare(value: str) -> str:
    return value.strip().strip(WRAPPING).removeprefix("mailto:").rstrip(".")
