"""Loads an account's objects into records. No handler runs and no difference is reported."""

from collections.abc import Iterator, Sequence

from hookkeeper import clock
from hookkeeper.errors import UserError
from hookkeeper.processing import records as merging
from hookkeeper.processing.registry import Registry
from hookkeeper.providers.apis.contract import Api
from hookkeeper.providers.apis.errors import ApiError
from hookkeeper.reconcile import keys
from hookkeeper.reconcile.fetching import Suspect
from hookkeeper.reconcile.plan import Plan, object_types
from hookkeeper.reconcile.repairs import fetched_states
from hookkeeper.settings import Source
from hookkeeper.store import records
from hookkeeper.store.database import transaction


def types_to_load(source: Source, api: Api, asked: Sequence[str]) -> list[str]:
    listable = [type for type in api.object_types if type not in api.unlisted_types]
    if not listable:
        raise UserError(f"{source.sender.title} has no list of objects to import.")
    if unknown := [type for type in asked if type not in listable]:
        raise UserError(f"Cannot import {unknown[0]!r}. The choices are: {', '.join(listable)}.")
    return list(asked) or [t for t in object_types(source, api) if t in listable] or listable


def plan_for(source: Source, api: Api, registry: Registry, types: Sequence[str]) -> Plan:
    """An import reads the accounts that a run would, in the same version of the API."""
    plan = Plan(source, api, registry, None, None)
    if not plan.accounts:
        raise ApiError("No account is connected.")
    keys.check_mode(api, plan.accounts)
    keys.check_records(source.name, api, types, plan.accounts)
    return plan


def load(plan: Plan, type: str, account: str | None) -> Iterator[int]:
    """Yield the size of each page once it is stored."""
    source, fetched_at = plan.source.name, clock.now()
    for page in plan.api.list_objects(type, account, plan.api.object_horizon(), fetched_at):
        listed = {merging.key_of(source, state): state for state in page.items}
        with transaction():
            ours = records.read(listed, lock=True)
            pairs = [(Suspect(it, fetched_at, False), ours.get(key)) for key, it in listed.items()]
            merging.apply(fetched_states(source, pairs), plan.registry.orders)
        yield len(listed)
        fetched_at = clock.now()
