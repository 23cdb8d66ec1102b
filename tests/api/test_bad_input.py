"""Sends what databases choke on to every parameter and field that the document names."""

import json
import re
from urllib.parse import quote

TEXTS = ["\0", "\ud800", "9" * 19, "-1", "nan_1", "1e999_" + "9" * 30, "²", "%[", "0001-01-01"]
NUMBERS = [2**63, -(2**63) - 1, 1e308]


def requests_for(document, ids):
    for template, operations in document["paths"].items():
        template = template.removeprefix("/api/v1")

        def url(template=template, **values):
            known = ids.get(template.split("/")[1], {}) | values
            return re.sub(r"\{(\w+)\}", lambda match: known.get(match[1], "1"), template)

        for method, operation in operations.items():
            for parameter in operation.get("parameters", []):
                name = parameter["name"]
                for text in (quote(text, safe="", errors="surrogatepass") for text in TEXTS):
                    in_path = parameter["in"] == "path"
                    yield method, url(**{name: text}) if in_path else f"{url()}?{name}={text}", None
            for body in bodies_for(operation, document["components"]["schemas"]):
                yield method, url(), body


def bodies_for(operation, schemas):
    if "requestBody" in operation:
        reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        schema = schemas[reference.rpartition("/")[2]]
        fields = schema["properties"]
        valid = {name: example(fields[name]) for name in schema.get("required", [])}
        yield from (b"[" * 100_000, b"\xff", b'{"\\ud800": 1}')
        for name in fields:
            for value in (*TEXTS, *NUMBERS, NUMBERS, {"q": "\0"}):
                yield json.dumps(valid | {name: value}).encode()


def example(field):
    return {} if "$ref" in field else field.get("enum", ["stripe"])[0]


def test_no_input_gives_a_500(shop_on_each_database):
    shop = shop_on_each_database
    record = {"source": "stripe", "type": "invoice", "id": "in_0"}
    ids = {
        "failure-groups": {"id": shop.read("/failure-groups")["items"][0]["id"]},
        "records": record,
        "record-versions": record,
    }
    statuses = set()

    for method, url, body in requests_for(shop.read("/openapi.json"), ids):
        response = shop.admin.request(method, url, content=body)
        assert response.status_code < 500, (method, url, body)
        assert response.is_success or response.json()["error"]["message"]
        statuses.add(response.status_code)

    assert statuses >= {200, 400, 404}
    assert 401 not in statuses


def test_every_endpoint_refuses_a_query_parameter_that_it_does_not_know(shop):
    for template, operations in shop.read("/openapi.json")["paths"].items():
        url = re.sub(r"\{\w+\}", "1", template.removeprefix("/api/v1"))
        for method in operations:
            reply = shop.admin.request(method, f"{url}?unknown=1")
            assert "unknown:" in reply.text, (method, url)
