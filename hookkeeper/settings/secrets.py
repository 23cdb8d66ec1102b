"""Lists the configuration's secrets, so that the log can blank any that a handler lets slip."""

from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from hookkeeper.settings.root import Settings

_SECRET_KEYS = ("secret", "secrets", "_key", "password", "token", "heartbeat_url")
_SHORTEST = 8
"""Blanking anything shorter would eat ordinary words."""


def secrets_of(settings: Settings) -> set[str]:
    found = {*_find(settings.model_dump(), ""), *settings.alerts.urls().values()}
    return {secret for secret in found if len(secret) >= _SHORTEST}


def _find(value: object, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _find(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _find(item, key)
    elif isinstance(value, str) and key.endswith(_SECRET_KEYS):
        yield value
    elif isinstance(value, str) and key.endswith("url"):
        login = urlsplit(value.replace("[", "").replace("]", ""))
        # A password such as "hookkeeper" is also a word in our own lines.
        if login.password and login.password not in (login.username, "hookkeeper"):
            yield from (login.password, unquote(login.password))
