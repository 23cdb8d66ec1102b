"""Words what is wrong with the file in TOML's terms. It quotes no value, as many are secrets."""

from collections.abc import Iterator
from difflib import get_close_matches
from tomllib import TOMLDecodeError
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from hookkeeper.settings.root import Settings

_SECTION = "must be a section, with its own [heading]"
_MESSAGES = {
    "missing": "this key is required",
    "bool_type": "must be true or false, without quotes",
    "int_type": "must be a whole number, without quotes or a unit",
    "float_type": "must be a number, without quotes or a unit",
    "string_type": "must be text, in quotes",
    "list_type": "must be a list, in square brackets",
    "dict_type": _SECTION,
    "model_type": _SECTION,
    "zoneinfo_str": 'must be the name of a zone, such as "Europe/Berlin" or "UTC"',
}


def in_syntax(error: TOMLDecodeError) -> str:
    if not str(error).startswith("Invalid value"):
        return f"{error}."
    return f'{error}. Text needs "straight quotes", true is in lower case, and spaces are plain.'


def in_value(error: ErrorDetails) -> str:
    path = list(map(str, error["loc"]))
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        return f"{key}: unknown key{_hint(path)}"
    message = _MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    inner, separator, rest = message.partition(": ")
    if separator and " " not in inner:  # A check on a whole section names the key inside it.
        key, message = f"{key}.{inner}".lstrip("."), rest
    return f"{key}: {message.replace('Input should', 'must')}"


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_args(annotation):
        for argument in get_args(annotation):
            yield from sections_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _hint(path: list[str]) -> str:
    *parents, key = path
    if key in Settings.model_fields.keys() - {"path"}:
        return " here. Move it to the top of the file, above the first [heading]"
    section: type[BaseModel] = Settings
    for parent in parents:
        if field := section.model_fields.get(parent):
            section = next(sections_in(field.annotation), section)
    close = get_close_matches(key.lower(), section.model_fields.keys() - {"path", "name"}, 1, 0.7)
    return f". Did you mean {close[0]}?" if close else ""
