"""Replaces each `env:NAME` and `file:PATH` with what it refers to."""

import os
import re
from pathlib import Path
from typing import Any

import webencodings

from hookkeeper.errors import UserError

_TRIMMED = ("secret", "secrets", "key", "url", "accounts")
_SECRET = ("secret", "secrets", "api_key", "token")
# Taken as they are, these would be secrets that anyone can guess.
_MISWRITTEN = re.compile(r"\$\{.+\}|\$[A-Z][A-Z_0-9]*|\{\{.+\}\}|(?i:env|file) *:.*")
_PLACEHOLDER = re.compile(r"\w*(\.\.\.|\u2026)")


class _Blank(UserError):
    pass


def resolve(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        prefix = f"{key}." if key else ""
        return {name: resolve(item, folder, prefix + name) for name, item in value.items()}
    if key.endswith(".events"):
        return value  # An event type can begin with "file:".
    if isinstance(value, list) and key.endswith(".secrets"):
        return _usable_secrets(value, folder, key)
    if isinstance(value, list):
        return [resolve(item, folder, key) for item in value]
    if not isinstance(value, str):
        return value
    found = _looked_up(value, folder, key)
    if key.endswith(_SECRET):
        _check_secret(found, key)
    return found


def read(file: Path) -> str | None:
    """Return None if there is no such file."""
    try:
        return webencodings.decode(file.read_bytes(), "utf-8", "strict")[0]  # It honours a BOM.
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None


def _looked_up(value: str, folder: Path, key: str) -> str:
    kind, colon, name = value.strip().partition(":")
    if colon and kind == "env":
        found = os.environ.get(name.strip(), "")
        advice = "Export that variable where this command runs."
    elif colon and kind == "file":
        file = folder / Path(name.strip()).expanduser()
        found, advice = read(file) or "", f"Put the value in {file}."
    else:
        return value.strip() if key.endswith(_TRIMMED) else value
    if not found.strip():
        raise _Blank(f"{key}: {value} is missing or empty. {advice}")
    return found.strip()


def _check_secret(secret: str, key: str) -> None:
    if _MISWRITTEN.fullmatch(secret):
        raise UserError(f'{key}: to refer to a value, write exactly "env:NAME" or "file:PATH"')
    if _PLACEHOLDER.fullmatch(secret):
        raise UserError(f"{key}: it ends in dots, like an example. Give the whole secret.")
    if "\n" in secret and "-----BEGIN" not in secret:
        raise UserError(f"{key}: it has several lines. Give each secret its own file or variable.")


def _usable_secrets(secrets: list[Any], folder: Path, key: str) -> list[Any]:
    """Skip blanks, so that the slot for a rotation can stay in the file between rotations."""
    usable, blanks = [], []
    for secret in secrets:
        try:
            usable.append(resolve(secret, folder, key))
        except _Blank as blank:
            blanks.append(blank)
    usable = [secret for secret in usable if secret != ""]
    if blanks and not usable:
        raise blanks[0]
    return usable
