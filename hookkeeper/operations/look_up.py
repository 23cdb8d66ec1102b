"""Asks the provider about a value that no event mentions. It changes nothing on either side."""

from typing import NamedTuple

from hookkeeper.errors import UserError
from hookkeeper.operations.search import Lookup
from hookkeeper.providers import apis
from hookkeeper.providers.times import read_time
from hookkeeper.settings import Source


class Sighting(NamedTuple):
    type: str
    id: str
    status: str | None
    amount: int | None
    currency: str | None
    created_at: float | None
    is_here: bool
    """Whether any stored event mentions it."""


def at_provider(source: Source, text: str) -> list[Sighting] | None:
    """Return None if the provider's API takes no such question."""
    from hookkeeper.providers.apis.client import Patience
    from hookkeeper.providers.apis.lookups import look_up

    if not source.api_key:
        raise UserError(f"Asking the provider needs an api_key in [sources.{source.name}].")
    key, base = source.api_key, source.api_base
    with apis.connect(source.provider, source.sender, key, base, source.api) as api:
        api.client.patience = Patience(attempts=1, throttled_attempts=1)  # A person is waiting.
        try:
            found = look_up(api, text)
        except apis.ApiError as error:
            raise UserError(f"{source.sender.title} could not be asked. {error}") from None
        if found is None:
            return None
        missing = Lookup([item.id for item in found]).unknown()
        sightings = []
        for item in found:
            facts = api.facts(item.type, data := item.data or {})
            money = (facts.amount, facts.currency)
            created_at = facts.created_at or read_time(data.get("created"))
            status = "deleted" if item.deleted else item.status
            sightings.append(
                Sighting(item.type, item.id, status, *money, created_at, item.id not in missing)
            )
        return sightings
