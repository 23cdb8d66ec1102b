"""Turns a typed function into an endpoint: its annotations check input and describe it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Annotated, Any, Generic, Self, TypeVar, get_type_hints

import msgspec
from flask import Response, abort, request
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    field_validator,
)

from hookkeeper.dashboard.access import requires
from hookkeeper.dashboard.zones import utc
from hookkeeper.errors import UserError
from hookkeeper.masking import mask_text
from hookkeeper.settings.dashboard import Role
from hookkeeper.store.browsing import Slice

Item = TypeVar("Item")
View = Callable[..., Any]

Time = Annotated[float, PlainSerializer(utc, return_type=datetime)]
"""Unix seconds in the code, ISO 8601 in UTC in a reply."""
Masked = Annotated[str, PlainSerializer(lambda text: mask_text(text), return_type=str)]
"""Text in which personal data is masked on the way out."""
RowId = Annotated[int, Field(ge=0, lt=10**18)]


class Input(BaseModel):
    """A query string or a JSON body. A misspelt key is refused, lest it widen a filter."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*")
    @classmethod
    def _refuse_nul(cls, value: Any) -> Any:
        if isinstance(value, str) and "\0" in value:
            raise ValueError("holds a NUL character")
        return value


class Reply(BaseModel):
    model_config = ConfigDict(
        from_attributes=True, json_schema_serialization_defaults_required=True, defer_build=True
    )


class Paging(Input):
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, description="The `next` of the page before.")

    @property
    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(Paging.model_fields))

    @property
    def cursor_id(self) -> int | None:
        """The cursor of a list that is in the order of its ids."""
        if self.cursor and not re.fullmatch("[0-9]{1,18}", self.cursor):
            raise UserError("cursor: pass the `next` of the page before.")
        return int(self.cursor) if self.cursor else None


class Items(Reply, Generic[Item]):
    items: list[Item]


class Page(Items[Item], Generic[Item]):
    next: str | None

    @classmethod
    def of_slice(cls, part: Slice[Any], convert: Callable[[Any], Any] = lambda row: row) -> Self:
        items = list(map(convert, part.rows))
        return cls.model_validate({"items": items, "next": part.next and str(part.next)})


@dataclass(frozen=True)
class Contract:
    status: int
    errors: tuple[int, ...]
    media_type: str
    query: type[Input] | None
    body: type[Input] | None
    reply: Any


def endpoint(
    role: Role,
    *,
    status: int = 200,
    errors: tuple[int, ...] = (),
    media_type: str = "application/json",
) -> Callable[[View], View]:
    """Parameters named `query` and `body` are parsed. Return a `Reply`, None or a `Response`.

    `errors` are the statuses it may give besides 400, 401, 403 and, for a path's ids, 404.
    """

    def decorate(function: View) -> View:
        hints = get_type_hints(function)
        query, body = hints.get("query"), hints.get("body")

        @wraps(function)
        def view(**arguments: Any) -> Response:
            try:
                parameters = (query or Input).model_validate(_query_string())
                if query:
                    arguments["query"] = parameters
                if body:
                    arguments["body"] = body.model_validate_json(
                        request.get_data().removeprefix(b"\xef\xbb\xbf") or b"{}", strict=True
                    )
            except ValidationError as error:
                abort(400, _explain(error))
            return _respond(function(**arguments), status)

        vars(view)["contract"] = Contract(status, errors, media_type, query, body, hints["return"])
        return requires(role)(view)

    return decorate


def found(item: Item | None, what: str) -> Item:
    if item is None:
        abort(404, f"There is no such {what}.")
    return item


def _query_string() -> dict[str, str]:
    """A blank value counts as not given."""
    for name, values in request.args.lists():
        if len(values) > 1:
            abort(400, f"{name}: give it only once.")
    return {name: value for name, value in request.args.items() if value}


def _explain(error: ValidationError) -> str:
    return " ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}."
        for problem in error.errors()[:10]
    )


def _respond(reply: Reply | Response | None, status: int) -> Response:
    if isinstance(reply, Response):
        return reply
    if reply is None:
        return Response(status=204)
    body = msgspec.json.encode(reply.model_dump(by_alias=True))
    return Response(body, status, mimetype="application/json")
