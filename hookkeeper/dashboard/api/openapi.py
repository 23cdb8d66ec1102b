"""The OpenAPI document, generated from the endpoints' annotations when it is first asked for."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from importlib.metadata import version
from inspect import getdoc
from typing import Any

from flask import Blueprint, Response, current_app, jsonify
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from werkzeug.routing import Rule

from hookkeeper.dashboard.access import errors, roles
from hookkeeper.dashboard.api.base import Contract, Input, Reply, View, endpoint

blueprint = Blueprint("openapi", __name__)

_VARIABLE = re.compile(r"<(?:(\w+):)?(\w+)>")
_ROW_ID = {"type": "integer", "minimum": 0, "maximum": 10**18 - 1}
_TEXT = {"type": "string", "minLength": 1}


class ErrorDetail(Reply):
    code: str
    message: str


class Error(Reply):
    error: ErrorDetail


@blueprint.get("/openapi.json")
@endpoint("viewer")
def get_openapi() -> Response:
    """Describe this API."""
    if "openapi" not in current_app.extensions:
        current_app.extensions["openapi"] = _document()
    return jsonify(current_app.extensions["openapi"])


def _document() -> dict[str, Any]:
    from apispec import APISpec

    spec = APISpec("Hookkeeper", version("hookkeeper"), "3.1.0", security=[{"token": []}])
    spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    models: list[tuple[Any, JsonSchemaMode]] = [(Error, "serialization")]
    for _rule, _view, contract in _endpoints():
        models += [(contract.body, "validation")] if contract.body else []
        models += [(contract.reply, "serialization")] if _is_json(contract) else []
    references, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")
    for name, schema in schemas["$defs"].items():
        spec.components.schema(name, schema)
    by_model = {model: reference for (model, _mode), reference in references.items()}
    for rule, view, contract in _endpoints():
        [method] = (rule.methods or set()) - {"HEAD"}
        operation = _operation(rule, view, contract, by_model)
        spec.path(_VARIABLE.sub(r"{\2}", rule.rule), operations={method.lower(): operation})
    return spec.to_dict()


def _endpoints() -> Iterator[tuple[Rule, View, Contract]]:
    for rule in current_app.url_map.iter_rules():
        view = current_app.view_functions[rule.endpoint]
        if contract := getattr(view, "contract", None):
            yield rule, view, contract


def _operation(
    rule: Rule, view: View, contract: Contract, schemas: dict[Any, Any]
) -> dict[str, Any]:
    summary, _, details = (getdoc(view) or "").partition("\n")
    operation = {
        "operationId": view.__name__,
        "summary": summary,
        "description": f"{details}\n\nNeeds the {roles.declared(view)} role.".strip(),
        "tags": [rule.rule.split("/")[3]],
        "parameters": [*_in_path(rule), *_in_query(contract.query)],
        "responses": _responses(contract, schemas, has_ids=bool(rule.arguments)),
    }
    if body := contract.body:
        operation["requestBody"] = {
            "required": any(field.is_required() for field in body.model_fields.values()),
            "content": {"application/json": {"schema": schemas[body]}},
        }
    return operation


def _in_path(rule: Rule) -> Iterator[dict[str, Any]]:
    for converter, name in _VARIABLE.findall(rule.rule):
        yield {"name": name, "in": "path", "schema": _ROW_ID if converter == "int" else _TEXT}


def _in_query(query: type[Input] | None) -> Iterator[dict[str, Any]]:
    whole = query.model_json_schema() if query else {}
    for name, field in whole.get("properties", {}).items():
        # A query string has no null: the parameter is left out instead.
        kinds = [kind for kind in field.pop("anyOf", []) if kind != {"type": "null"}]
        schema = {key: value for key, value in field.items() if value is not None}
        yield {
            "name": name,
            "in": "query",
            "required": name in whole.get("required", ()),
            "allowEmptyValue": name not in whole.get("required", ()),
            "description": schema.pop("description", ""),
            "schema": schema | ({"anyOf": kinds} if len(kinds) > 1 else kinds[0] if kinds else {}),
        }


def _responses(contract: Contract, schemas: dict[Any, Any], *, has_ids: bool) -> dict[int, Any]:
    failures = {400, 401, 403, 413, 503, *contract.errors, *([404] if has_ids else [])}
    responses: dict[int, Any] = {
        status: {
            "description": f"`{errors.CODES[status]}`",
            "content": {"application/json": {"schema": schemas[Error]}},
        }
        for status in sorted(failures)
    }
    if contract.reply is type(None):
        return {204: {"description": "Done"}} | responses
    content = {"schema": schemas[contract.reply]} if _is_json(contract) else {}
    phrase = HTTPStatus(contract.status).phrase
    success = {"description": phrase, "content": {contract.media_type: content}}
    return {contract.status: success} | responses


def _is_json(contract: Contract) -> bool:
    return issubclass(contract.reply, Reply)
