"""Finds, reads and checks the file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hookkeeper.errors import UserError
from hookkeeper.settings import mistakes, references
from hookkeeper.settings.root import Settings


def load(path: str | Path | None = None) -> Settings:
    file = Path(path or os.environ.get("HOOKKEEPER_CONFIG") or "hookkeeper.toml").absolute()
    if (text := references.read(file)) is None:
        raise UserError(f"There is no {file}. Write one with `hookkeeper init`, or pass --config.")
    try:
        return parse(tomllib.loads(text), file)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not valid TOML: {mistakes.in_syntax(error)}") from None


def parse(values: dict[str, Any], file: Path) -> Settings:
    if "path" in values:
        raise UserError(f"{file}: path: unknown key")
    try:
        resolved = references.resolve(values, file.parent)
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    try:
        return Settings.model_validate(resolved | {"path": file})
    except ValidationError as error:
        raise UserError(f"{file}: {'; '.join(map(mistakes.in_value, error.errors()))}") from None
