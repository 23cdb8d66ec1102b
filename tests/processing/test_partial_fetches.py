"""Shopify's API gives a few of an order's fields, and spells them unlike its webhooks."""

import time

import pytest

from hookkeeper.providers import Snapshot, apis
from tests.doubles.listing import iso
from tests.doubles.shopify import ShopifyDouble

AN_HOUR_AGO = int(time.time()) - 3600


@pytest.fixture
def shop(closing):
    return closing(ShopifyDouble())


@pytest.fixture
def order(shop):
    return shop.add_order(at=AN_HOUR_AGO)


@pytest.fixture
def deliver(make_sandbox, shop):
    """Deliver bodies together, and return what the handler of each saw after a fetch."""
    source = {"provider": "shopify", "api_key": shop.api_key, "api_base": shop.url}
    sandbox, seen = make_sandbox(sources={"shop": source}), []

    @sandbox.handler("shop", "orders/*")
    def look(event, ctx):
        data = ctx.fetch().data
        seen.append((ctx.is_stale, data))

    def deliver(*bodies):
        seen.clear()
        for body in bodies:
            sandbox.send("shop", body, type="orders/updated")
        sandbox.drain()
        return list(seen)

    deliver.source = sandbox.settings.sources["shop"]
    return deliver


def test_a_fetch_of_an_unchanged_order_changes_nothing(deliver, shop, order):
    body = shop.webhook(order)

    [(stale, data)] = deliver(body)

    assert not stale
    assert data | body == data


def test_a_tie_makes_stale_only_the_event_that_the_api_contradicts(deliver, shop, order):
    body = shop.webhook(order)

    seen = deliver(body | {"total_price": "9.00"}, body | {"tags": ""}, body | {"tags": "vip"})

    assert [stale for stale, _ in seen] == [True, False, False]
    assert (seen[-1][1]["total_price"], seen[-1][1]["line_items"]) == ("10.0", body["line_items"])


def test_a_webhook_that_a_fetch_has_overtaken_still_brings_its_fields(deliver, shop, order):
    first = shop.webhook(order)
    order |= {"displayFinancialStatus": "REFUNDED", "updatedAt": iso(AN_HOUR_AGO + 60)}
    [(stale, data)] = deliver(first)
    assert (stale, data["financial_status"]) == (True, "refunded")
    second = shop.webhook(order) | {"line_items": []}

    [(stale, data)] = deliver(second)

    assert not stale
    assert data | second == data


def test_an_old_value_that_the_api_cannot_give_does_not_outlast_a_later_webhook(
    deliver, shop, order
):
    first = shop.webhook(order) | {"fulfillment_status": "fulfilled"}
    order |= {"displayFulfillmentStatus": "ON_HOLD", "updatedAt": iso(AN_HOUR_AGO + 60)}
    [(_, data)] = deliver(first)
    assert "fulfillment_status" not in data

    [(stale, data)] = deliver(shop.webhook(order) | {"fulfillment_status": "partial"})

    assert (stale, data["fulfillment_status"]) == (False, "partial")


def test_the_sender_names_the_fields_that_its_api_gives(deliver, shop, order):
    source = deliver.source
    with apis.connect("shopify", source.sender, shop.api_key, shop.url, source.api) as api:
        fetched = api.fetch(Snapshot("order", order["legacyResourceId"], None))

    assert fetched.data.keys() == source.sender.fetched_fields
