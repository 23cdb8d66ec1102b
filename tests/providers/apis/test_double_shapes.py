"""Checks the doubles against what the providers publish."""

import gzip
import json
import re
from pathlib import Path

import httpx
import pytest

from hookkeeper.providers.apis import shopify
from tests.doubles.github import HOOK, GitHubDouble
from tests.doubles.listing import iso
from tests.doubles.paypal import PayPalDouble
from tests.doubles.rest import PaddleDouble, SquareDouble
from tests.doubles.shopify import ShopifyDouble

SPECS = Path(__file__).parents[4] / "shared/samples/specs"
TYPES = {"string": str, "integer": int, "number": (int, float), "boolean": bool}


def spec(name):
    if not SPECS.is_dir():
        pytest.skip("The providers' published specifications are not beside the repository.")
    return json.loads(gzip.decompress((SPECS / f"{name}.json.gz").read_bytes()))


def flattened(schema, schemas):
    if "$ref" in schema:
        return flattened(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    for part in (flattened(part, schemas) for part in schema.get("allOf", ())):
        properties = schema.get("properties", {}) | part.get("properties", {})
        schema = part | schema | {"properties": properties}
    return schema


def assert_fits(value, schema, schemas):
    schema = flattened(schema, schemas)
    if value is None:
        assert schema.get("nullable")
    elif isinstance(value, list):
        for item in value:
            assert_fits(item, schema["items"], schemas)
    elif isinstance(value, dict):
        assert set(schema.get("required", ())) <= set(value)
        for name in value if schema.get("properties") else ():
            assert_fits(value[name], schema["properties"][name], schemas)
    else:
        assert isinstance(value, TYPES[schema["type"]])
        assert value in schema.get("enum", [value])


def get(double, path, token):
    return httpx.get(double.url + path, headers={"Authorization": f"Bearer {token}"}).json()


def test_the_github_double_fits_githubs_openapi():
    schemas = spec("github-api")["components"]["schemas"]
    with GitHubDouble() as double:
        double.add_delivery("issues", {"action": "opened"})
        (item,) = get(double, f"/{HOOK}/deliveries", double.api_key)
        whole = get(double, f"/{HOOK}/deliveries/{item['id']}", double.api_key)

    assert_fits(item, schemas["hook-delivery-item"], schemas)
    assert_fits(whole, schemas["hook-delivery"], schemas)


@pytest.mark.parametrize(
    ("kind", "file", "name"),
    [
        ("capture", "payments_payment_v2", "capture-2"),
        ("refund", "payments_payment_v2", "refund"),
        ("checkout-order", "checkout_orders_v2", "order"),
    ],
)
def test_the_paypal_double_fits_paypals_openapi(kind, file, name):
    events = spec("paypal-notifications_webhooks_v1")["components"]["schemas"]
    schemas = spec(f"paypal-{file}")["components"]["schemas"]
    with PayPalDouble() as double:
        made = [double.add_event("SOME.EVENT", kind) for _ in range(11)]
        page = get(double, "/v1/notifications/webhooks-events", double.token)

    assert_fits(page, events["EventList"], events)
    assert_fits(made[0]["resource"], schemas[name], schemas)


def test_the_shopify_queries_and_double_fit_shopifys_schema():
    schema = spec(f"shopify-admin_{shopify.VERSION}")["data"]["__schema"]
    types = {type["name"]: type for type in schema["types"]}

    def type_of(parent, name):
        field = next(field for field in types[parent]["fields"] if field["name"] == name)
        assert not field["isDeprecated"]
        type = field["type"]
        while type["name"] is None:
            type = type["ofType"]
        return type["name"]

    def assert_has(parent, value):
        for name, inner in value.items():
            type = type_of(parent, name)
            if isinstance(inner, dict):
                assert_has(type, inner)
            elif types[type]["kind"] == "ENUM":
                assert inner in [choice["name"] for choice in types[type]["enumValues"]]

    for query in (shopify.LIST_QUERY, shopify.ORDER_QUERY, shopify.SCOPES_QUERY):
        parents, last = [], schema["queryType"]["name"]
        for word in re.findall(r"\w+|[{}]", re.sub(r"\(.*?\)", "", query))[1:]:
            if word == "{":
                parents.append(last)
            else:
                last = parents.pop() if word == "}" else type_of(parents[-1], word)
    with ShopifyDouble() as double:
        assert_has("Order", double.add_order())


def test_paddles_own_library_reads_the_double():
    from paddle_billing import Client, Options

    class Local:
        def __init__(self, url):
            self.base_url = url

    with PaddleDouble() as double:
        double.page_cap = 2
        made = [double.add_event()["event_id"] for _ in range(3)]
        client = Client(double.api_key, options=Options(Local(double.url)))

        assert [event.event_id for event in client.events.list()] == made


def test_squares_own_library_reads_the_double():
    from square import Square

    with SquareDouble() as double:
        made = [double.add_event()["event_id"] for _ in range(3)]
        client = Square(token=double.api_key, base_url=double.url)
        query = {"filter": {"created_at": {"start_at": iso(1)}}}

        page = client.events.search_events(limit=2, query=query)

    assert [event.event_id for event in page.events] == made[:2]
    assert page.cursor
    assert [part.model_extra for part in (page, page.events[0], page.events[0].data)] == [{}] * 3
