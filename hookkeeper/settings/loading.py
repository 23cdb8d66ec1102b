"""Finds and reads the file, and words what is wrong with it."""

import os
import tomllib
from pathlib import Path
from typing import Any

import webencodings
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hookkeeper.errors import UserError
from hookkeeper.settings.root import Settings


def load(path: str | Path | None = None) -> Settings:
    file = Path(path or os.environ.get("HOOKKEEPER_CONFIG") or "hookkeeper.toml").absolute()
    if not file.exists():
        raise UserError(f"There is no {file}. Write one with `hookkeeper init`, or pass --config.")
    try:
        return parse(tomllib.loads(_read(file)), file)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not valid TOML: {error}.") from None


def parse(values: dict[str, Any], file: Path) -> Settings:
    if "path" in values:
        raise UserError(f"{file}: path: unknown key")
    try:
        return Settings.model_validate(_resolve(values, "", file) | {"path": file})
    except ValidationError as error:
        raise UserError(f"{file}: {'; '.join(map(_explain, error.errors()))}") from None


def _resolve(value: Any, key: str, file: Path) -> Any:
    """Replace each `env:NAME` and `file:PATH` with what it refers to."""
    if isinstance(value, dict):
        return {name: _resolve(item, f"{key}.{name}", file) for name, item in value.items()}
    if key.endswith(".events"):
        return value  # An event type can begin with "file:".
    if isinstance(value, list) and key.endswith(".secrets"):
        return _usable_secrets(value, key, file)
    if isinstance(value, list):
        return [_resolve(item, key, file) for item in value]
    if not isinstance(value, str):
        return value
    kind, _, name = value.strip().partition(":")
    if kind == "env":
        found = os.environ.get(name.strip(), "")
    elif kind == "file":
        referred = file.parent / Path(name.strip()).expanduser()
        found = _read(referred) if referred.exists() else ""
    else:
        return value.strip() if key.endswith(("secret", "secrets", "key", "url")) else value
    if not found.strip():
        raise _Blank(f"{file}: {key[1:]}: {value} is missing or empty")
    return found.strip()


def _usable_secrets(secrets: list[Any], key: str, file: Path) -> list[Any]:
    """Skip blanks, so that the slot for a rotation can stay in the file between rotations."""
    usable, blanks = [], []
    for secret in secrets:
        try:
            usable.append(_resolve(secret, key, file))
        except _Blank as blank:
            blanks.append(blank)
    usable = [secret for secret in usable if secret != ""]
    if blanks and not usable:
        raise blanks[0]
    return usable


class _Blank(UserError):
    pass


def _read(file: Path) -> str:
    try:
        return webencodings.decode(file.read_bytes(), "utf-8", "strict")[0]  # It honours a BOM.
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    message = {"extra_forbidden": "unknown key", "missing": "this key is required"}.get(
        error["type"], error["msg"].removeprefix("Value error, ")
    )
    inner, separator, rest = message.partition(": ")
    if separator and " " not in inner:  # A check on a whole section names the key inside it.
        key, message = f"{key}.{inner}".lstrip("."), rest
    return f"{key}: {message}"
